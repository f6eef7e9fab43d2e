# Everything goes in one folder, because the runtime finds its parts beside itself.
set(HOME_FOLDER lib/cloister)
install(TARGETS cloister cloister-inspect apphost library DESTINATION ${HOME_FOLDER})
install(FILES ${CMAKE_BINARY_DIR}/bin/Cloister.dll ${CMAKE_BINARY_DIR}/bin/Cloister.xml ${CMAKE_BINARY_DIR}/bin/Training.dll
        DESTINATION ${HOME_FOLDER})
install(DIRECTORY ${CMAKE_BINARY_DIR}/bin/host ${CMAKE_BINARY_DIR}/bin/framework ${CMAKE_BINARY_DIR}/bin/packages
        DESTINATION ${HOME_FOLDER})
install(FILES include/cloister.h DESTINATION include)

file(CREATE_LINK ../${HOME_FOLDER}/cloister ${CMAKE_BINARY_DIR}/cloister SYMBOLIC)
install(FILES ${CMAKE_BINARY_DIR}/cloister DESTINATION bin)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(CloisterConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES packaging/CloisterConfig.cmake ${CMAKE_BINARY_DIR}/CloisterConfigVersion.cmake DESTINATION lib/cmake/Cloister)
configure_file(packaging/cloister.pc.in cloister.pc @ONLY)
install(FILES ${CMAKE_BINARY_DIR}/cloister.pc DESTINATION lib/pkgconfig)

install(FILES packaging/cloister.1 DESTINATION share/man/man1)
install(FILES packaging/cloister.bash DESTINATION share/bash-completion/completions RENAME cloister)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/cloister)
install(DIRECTORY docs DESTINATION share/doc/cloister)
# What the manual links to. The examples' build script works only in a checkout.
install(DIRECTORY examples include DESTINATION share/doc/cloister REGEX "/plugin-host/build$" EXCLUDE)
install(FILES packaging/framework-packages.txt DESTINATION share/doc/cloister/packaging)

# An image is tied to the very files that it was made from, so it is made only where they are to stay.
install(CODE "if(\"\$ENV{DESTDIR}\" STREQUAL \"\")
                  execute_process(COMMAND ${CMAKE_COMMAND} -E env CLOISTER_CACHE=off \"\${CMAKE_INSTALL_PREFIX}/${HOME_FOLDER}/cloister\" ngen build-own)
              endif()" COMPONENT image)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_INSTALL_CMAKE_PROJECTS ${CMAKE_BINARY_DIR} Cloister Unspecified /)
set(CPACK_PACKAGE_NAME cloister)
set(CPACK_PACKAGE_DIRECTORY ${CMAKE_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME cloister-${PROJECT_VERSION}-linux-x64)
set(CPACK_PACKAGE_CONTACT "The Cloister authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY ".NET runtime with application domains and fast start-up")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Runs .NET, .NET Framework and Windows console programs. It needs the .NET 11 class library.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "dotnet-runtime-11.0, libzydis4.0")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_SOURCE_DIR}/packaging/debian/postinst ${CMAKE_SOURCE_DIR}/packaging/debian/prerm)
set(CPACK_STRIP_FILES ON)
include(CPack)
