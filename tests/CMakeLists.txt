add_subdirectory(standin)
add_subdirectory(gpu/programs)
add_subdirectory(unit)
add_subdirectory(e2e)
