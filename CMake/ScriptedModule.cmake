# Package the scripted module in the current folder, with everything below it, and register its self-test.
#
# Slicer silently leaves out a file that is not listed, so the lists are found, and found again at each build.
macro(add_scripted_module name)
  file(GLOB_RECURSE module_files RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS "*")
  list(FILTER module_files EXCLUDE REGEX "(^|/)(\\.|__pycache__/|CMakeLists\\.txt$)|\\.egg-info/")
  set(module_scripts ${module_files})
  set(module_resources ${module_files})
  list(FILTER module_scripts INCLUDE REGEX "\\.py$")
  list(FILTER module_resources EXCLUDE REGEX "\\.py$")

  slicerMacroBuildScriptedModule(
    NAME ${name}
    SCRIPTS ${module_scripts}
    RESOURCES ${module_resources}
    WITH_GENERIC_TESTS
    )

  if(BUILD_TESTING)
    slicer_add_python_unittest(SCRIPT ${name}.py)
  endif()
endmacro()
