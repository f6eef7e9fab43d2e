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

# An image is tied to the very files that it was made from, so the installed ones need their own.
install(CODE "execute_process(COMMAND ${CMAKE_COMMAND} -E env CLOISTER_CACHE=off
                                      \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${HOME_FOLDER}/cloister\" ngen build-own)")
