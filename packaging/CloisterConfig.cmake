get_filename_component(Cloister_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(NOT TARGET Cloister::Cloister)
    add_library(Cloister::Cloister SHARED IMPORTED)
    set_target_properties(Cloister::Cloister PROPERTIES
                          IMPORTED_LOCATION "${Cloister_PREFIX}/lib/cloister/libcloister.so"
                          INTERFACE_INCLUDE_DIRECTORIES "${Cloister_PREFIX}/include")
endif()
