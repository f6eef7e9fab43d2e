# bin/packages is a NuGet source.
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/bin/packages)

# The files that follow go in the package's `folder`.
function(add_nuget_package id description folder)
    set(contents ${CMAKE_BINARY_DIR}/nuget/${id})
    set(package ${CMAKE_BINARY_DIR}/bin/packages/${id}.${PROJECT_VERSION}.nupkg)
    configure_file(packaging/nuget/package.nuspec.in ${contents}/${id}.nuspec @ONLY)
    file(MAKE_DIRECTORY ${contents}/${folder})
    list(TRANSFORM ARGN REPLACE ".*/" ${folder}/ OUTPUT_VARIABLE members)
    add_custom_command(OUTPUT ${package} DEPENDS ${contents}/${id}.nuspec ${ARGN} WORKING_DIRECTORY ${contents}
        COMMAND ${CMAKE_COMMAND} -E copy ${ARGN} ${folder}
        COMMAND ${CMAKE_COMMAND} -E tar cf ${package} --format=zip ${id}.nuspec ${members})
    add_custom_target(${id}.nupkg ALL DEPENDS ${package})
    add_dependencies(${id}.nupkg managed)
endfunction()

add_nuget_package(Cloister "Cloister's API for application domains. The runtime supplies the assembly." ref/net11.0
                  ${CMAKE_BINARY_DIR}/bin/Cloister.dll ${CMAKE_BINARY_DIR}/bin/Cloister.xml)
add_nuget_package(Cloister.Run "With UseCloister set to true, dotnet run starts a project on Cloister." build
                  ${CMAKE_SOURCE_DIR}/packaging/nuget/Cloister.Run.targets)
