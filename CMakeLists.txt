cmake_minimum_required(VERSION 3.20...3.28 FATAL_ERROR)

project(MotionModelVariation)

# The Extensions Index reads these lines as text, so they stay literal. docs/publishing.md says how to replace OWNER.
set(EXTENSION_HOMEPAGE "https://github.com/OWNER/SlicerMotionModelVariation")
set(EXTENSION_CONTRIBUTORS "MotionModelVariation contributors")
set(EXTENSION_DESCRIPTION "Measures how a lung patient's breathing motion changes from day to day in 4D CT or cone-beam scans, and whether the first day's motion model can still be used. A second module suggests and compares beam angles for brain radiosurgery.")
set(EXTENSION_ICONURL "https://raw.githubusercontent.com/OWNER/SlicerMotionModelVariation/main/Resources/MotionModelVariation.png")
set(EXTENSION_SCREENSHOTURLS "https://raw.githubusercontent.com/OWNER/SlicerMotionModelVariation/main/Resources/Screenshots/overview.png")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

include(CMake/ScriptedModule.cmake)
add_subdirectory(MotionModelVariation)
add_subdirectory(BeamOrientation)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
