# The package that makes "dotnet run" use Cloister. bin/packages is a NuGet source.
set(contents ${CMAKE_BINARY_DIR}/nuget)
set(package ${CMAKE_BINARY_DIR}/bin/packages/Cloister.Run.${PROJECT_VERSION}.nupkg)
configure_file(packaging/nuget/Cloister.Run.nuspec.in ${contents}/Cloister.Run.nuspec @ONLY)
configure_file(packaging/nuget/build/Cloister.Run.targets ${contents}/build/Cloister.Run.targets COPYONLY)
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/bin/packages)
add_custom_command(OUTPUT ${package} DEPENDS ${contents}/Cloister.Run.nuspec ${contents}/build/Cloister.Run.targets
    COMMAND ${CMAKE_COMMAND} -E tar cf ${package} --format=zip Cloister.Run.nuspec build/Cloister.Run.targets
    WORKING_DIRECTORY ${contents})
add_custom_target(nuget ALL DEPENDS ${package})
