if(NOT TARGET rifflebox::rifflebox)
    get_filename_component(_rifflebox_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
    add_library(rifflebox::rifflebox SHARED IMPORTED)
    set_target_properties(rifflebox::rifflebox PROPERTIES
        IMPORTED_LOCATION "${_rifflebox_prefix}/lib/librifflebox.so.@VERSION@"
        IMPORTED_SONAME "librifflebox.so.@SERIES@"
        INTERFACE_INCLUDE_DIRECTORIES "${_rifflebox_prefix}/include")
    unset(_rifflebox_prefix)
endif()
