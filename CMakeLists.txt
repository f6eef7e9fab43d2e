cmake_minimum_required(VERSION 3.22)
project(Cloister VERSION 0.1.0 LANGUAGES C ASM)

option(CLOISTER_CHECKED "Run the assertions, the IR verifier and the loader-heap check" OFF)
option(CLOISTER_STATIC "Link the small libraries into the command, which saves a tenth of its start-up" ON)
option(CLOISTER_WERROR "Treat warnings as errors" OFF)
option(CLOISTER_FUZZ "Build the libFuzzer targets, which need Clang" OFF)
set(CLOISTER_SANITIZE "" CACHE STRING "The sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBS REQUIRED IMPORTED_TARGET expat json-c libxxhash libmd zlib)

# Frame pointers let the stack walker step over the runtime's own frames. Managed objects are viewed through
# several C types, so type-based alias analysis is off.
add_compile_options(-Wall -Wextra -fno-omit-frame-pointer -fno-strict-aliasing -fcf-protection=none
                    $<$<COMPILE_LANGUAGE:C>:-std=gnu2x>)
add_compile_definitions(_GNU_SOURCE CLOISTER_VERSION="${PROJECT_VERSION}" CLOISTER_CHECKED=$<BOOL:${CLOISTER_CHECKED}>)
add_link_options(-Wl,--build-id)
if(CLOISTER_WERROR)
    add_compile_options(-Werror)
endif()
if(CLOISTER_SANITIZE)
    add_compile_options(-fsanitize=${CLOISTER_SANITIZE} -fno-sanitize-recover=all)
    add_link_options(-fsanitize=${CLOISTER_SANITIZE})
endif()
if(CLOISTER_FUZZ)
    add_compile_options($<$<COMPILE_LANGUAGE:C>:-fsanitize=fuzzer-no-link> -fno-sanitize=pointer-overflow) # which forbids NULL + 0
endif()

if(NOT CLOISTER_CHECKED AND NOT CLOISTER_WERROR)
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
endif()

file(GLOB_RECURSE RUNTIME_SOURCES CONFIGURE_DEPENDS src/*.c src/*.S)
list(FILTER RUNTIME_SOURCES EXCLUDE REGEX "/src/(cli|apphost|inspector|optimizer)/")
add_library(objects OBJECT ${RUNTIME_SOURCES})
target_include_directories(objects PUBLIC include src)
target_include_directories(objects PUBLIC ${LIBS_INCLUDE_DIRS})
# Generated code finds the thread's context at a fixed distance from fs.
target_compile_options(objects PRIVATE -fPIC -fvisibility=hidden -ftls-model=initial-exec)
# Zydis is loaded only when something is disassembled.
find_library(ZYDIS Zydis REQUIRED)
execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${ZYDIS} OUTPUT_VARIABLE ZYDIS_HEADERS)
string(REGEX MATCH "libZydis[^ \n]*\\.so\\.[0-9.]+\n" ZYDIS_SONAME "${ZYDIS_HEADERS}")
string(STRIP "${ZYDIS_SONAME}" ZYDIS_SONAME)
target_compile_definitions(objects PRIVATE ZYDIS_LIBRARY="${ZYDIS_SONAME}")
add_library(runtime STATIC)
target_link_libraries(runtime PUBLIC objects PkgConfig::LIBS unistring m)

# build/bin is laid out as an installation is, and can stand as DOTNET_ROOT.
set(HOSTFXR_FOLDER host/fxr/11.0.0)
add_library(library SHARED)
target_link_libraries(library PRIVATE objects PkgConfig::LIBS unistring m)
target_link_options(library PRIVATE -Wl,-z,nodelete -Wl,--no-undefined)
set_target_properties(library PROPERTIES OUTPUT_NAME cloister LIBRARY_OUTPUT_DIRECTORY bin)
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/bin/${HOSTFXR_FOLDER})
file(CREATE_LINK ../../../libcloister.so ${CMAKE_BINARY_DIR}/bin/${HOSTFXR_FOLDER}/libhostfxr.so SYMBOLIC)

add_executable(apphost src/apphost/main.c)
target_include_directories(apphost PRIVATE src)
target_link_options(apphost PRIVATE -s)

file(GLOB INSPECTOR_SOURCES CONFIGURE_DEPENDS src/inspector/*.c)
add_executable(cloister-inspect ${INSPECTOR_SOURCES})
target_link_libraries(cloister-inspect PRIVATE runtime edit)

# The runtime is whole without the top tier.
find_program(LLVM_CONFIG llvm-config-19)
if(LLVM_CONFIG)
    execute_process(COMMAND ${LLVM_CONFIG} --prefix OUTPUT_VARIABLE LLVM_PREFIX OUTPUT_STRIP_TRAILING_WHITESPACE)
    file(GLOB OPTIMIZER_SOURCES CONFIGURE_DEPENDS src/optimizer/*.c)
    add_executable(cloister-llvm ${OPTIMIZER_SOURCES})
    target_include_directories(cloister-llvm SYSTEM PRIVATE ${LLVM_PREFIX}/include)
    target_link_libraries(cloister-llvm PRIVATE runtime ${LLVM_PREFIX}/lib/libLLVM.so)
    install(TARGETS cloister-llvm DESTINATION lib/cloister)
else()
    message(WARNING "LLVM 19 was not found, so there will be no top tier.")
endif()

file(GLOB CLI_SOURCES CONFIGURE_DEPENDS src/cli/*.c)
add_executable(cloister ${CLI_SOURCES})
if(CLOISTER_STATIC)
    target_link_libraries(cloister PRIVATE objects -Wl,-Bstatic ${LIBS_LIBRARIES} unistring -Wl,-Bdynamic m)
else()
    target_link_libraries(cloister PRIVATE runtime)
endif()

pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(CMOCKA_FOUND)
    enable_testing()
    add_custom_target(unit-tests)
    file(GLOB UNIT_TESTS CONFIGURE_DEPENDS tests/unit/*_test.c)
    foreach(source ${UNIT_TESTS})
        get_filename_component(name ${source} NAME_WE)
        add_executable(${name} EXCLUDE_FROM_ALL ${source})
        target_link_libraries(${name} PRIVATE runtime PkgConfig::CMOCKA ${ZYDIS})
        add_dependencies(unit-tests ${name} managed)
        add_test(NAME ${name} COMMAND ${name})
    endforeach()
endif()

if(CLOISTER_FUZZ)
    add_custom_target(fuzzers)
    file(GLOB FUZZERS CONFIGURE_DEPENDS tests/fuzz/*_fuzz.c)
    foreach(source ${FUZZERS})
        get_filename_component(name ${source} NAME_WE)
        add_executable(${name} EXCLUDE_FROM_ALL ${source})
        target_link_libraries(${name} PRIVATE runtime -fsanitize=fuzzer)
        add_dependencies(fuzzers ${name} managed)
    endforeach()
endif()

file(GLOB_RECURSE MANAGED_SOURCES CONFIGURE_DEPENDS managed/*.cs)
add_custom_command(OUTPUT bin/Cloister.dll bin/Cloister.xml DEPENDS ${MANAGED_SOURCES}
                   COMMAND ${CMAKE_SOURCE_DIR}/scripts/compile-cs -target:library -deterministic -warnaserror
                           -analyzerconfig:${CMAKE_SOURCE_DIR}/managed/.editorconfig
                           -doc:bin/Cloister.xml -out:bin/Cloister.dll ${MANAGED_SOURCES})
add_custom_target(managed ALL DEPENDS bin/Cloister.dll)

add_custom_target(framework ALL COMMAND ${CMAKE_SOURCE_DIR}/scripts/copy-packages bin/framework)

file(GLOB TRAINING_SOURCES CONFIGURE_DEPENDS training/*.cs)
add_custom_command(OUTPUT bin/Training.dll DEPENDS ${TRAINING_SOURCES} bin/Cloister.dll
                   COMMAND ${CMAKE_SOURCE_DIR}/scripts/compile-cs -deterministic -warnaserror -r:bin/Cloister.dll
                           -out:bin/Training.dll ${TRAINING_SOURCES})
if(NOT CLOISTER_SANITIZE)
    add_custom_command(OUTPUT image.stamp
                       DEPENDS cloister $<TARGET_NAME_IF_EXISTS:cloister-llvm> bin/Training.dll bin/Cloister.dll
                       COMMAND ${CMAKE_COMMAND} -E env CLOISTER_CACHE=off $<TARGET_FILE:cloister> ngen build-own
                       COMMAND ${CMAKE_COMMAND} -E touch image.stamp
                       COMMENT "Making the framework's native image")
    add_custom_target(image ALL DEPENDS image.stamp)
endif()

include(packaging/nuget.cmake)
include(packaging/install.cmake)
