# gestalt::cuda. Linking it is all that a program has to do.

if(NOT DEFINED GESTALT_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    find_package(CUDAToolkit 12 QUIET)
  endif()
endif()
option(GESTALT_CUDA "Define gestalt::cuda, which needs CUDA 12 or later" ${CUDAToolkit_FOUND})

if(NOT GESTALT_CUDA)
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)  # 8.6 and 8.9 run the code for 8.0, and newer cards the PTX
endif()
enable_language(CUDA)
find_package(CUDAToolkit 12 REQUIRED)

function(gestalt_cuda_options target)
  set_target_properties(${target} PROPERTIES CUDA_STANDARD 20 POSITION_INDEPENDENT_CODE ON EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(${target} PRIVATE ${gestalt_SOURCE_DIR}/include)
  target_compile_options(${target} PRIVATE -O2 --extended-lambda --expt-relaxed-constexpr
    "$<$<BOOL:${GESTALT_WERROR}>:--Werror=all-warnings;-Xptxas=--warn-on-spills>")
endfunction()

# Compiles the users' kernels in FOLDER/kernels into a bench.
function(gestalt_add_card_rungs bench folder)
  file(GLOB rungs CONFIGURE_DEPENDS ${folder}/kernels/*.cu)
  add_library(${bench}_card_rungs OBJECT ${rungs})
  gestalt_cuda_options(${bench}_card_rungs)
  target_include_directories(${bench}_card_rungs PRIVATE ${folder})
  target_link_libraries(${bench} PRIVATE ${bench}_card_rungs gestalt::cuda)
endfunction()

file(GLOB cuda_sources CONFIGURE_DEPENDS ${gestalt_SOURCE_DIR}/include/gestalt/kernels/cuda/*.cu)
add_library(gestalt_cuda STATIC ${cuda_sources})
add_library(gestalt::cuda ALIAS gestalt_cuda)
gestalt_cuda_options(gestalt_cuda)
set_target_properties(gestalt_cuda PROPERTIES EXPORT_NAME cuda)
if(NOT PROJECT_IS_TOP_LEVEL)
  set_target_properties(gestalt_cuda PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
target_link_libraries(gestalt_cuda PRIVATE CUDA::cudart_static CUDA::cublas INTERFACE gestalt)
target_link_options(gestalt_cuda INTERFACE "LINKER:--undefined=gestalt_plug_in_cuda")
