# Builds and runs a copy of this folder's project, against the installed package and then with Gestalt as a subproject.
# Needs CHECKOUT, BUILD, GENERATOR, COMPILER and WITH_CUDA.

set(scratch ${BUILD}/consumer)
file(REMOVE_RECURSE ${scratch})
file(COPY ${CMAKE_CURRENT_LIST_DIR}/ ${CHECKOUT}/examples/gradients.cpp DESTINATION ${scratch}/source)

function(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${scratch} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(build folder)
  run(${CMAKE_COMMAND} -S source -B ${folder} -G ${GENERATOR} -DCMAKE_CXX_COMPILER=${COMPILER} ${ARGN})
  run(${CMAKE_COMMAND} --build ${folder} --parallel 2)
endfunction()

build(as_subproject -DGESTALT_CHECKOUT=${CHECKOUT})
run(${scratch}/as_subproject/write_input)

run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${scratch}/installed)
set(weights ${scratch}/installed/share/gestalt/weights)
file(RENAME ${weights}/faces.safetensors ${weights}/installed.safetensors)  # a name that the checkout does not have
run(${scratch}/installed/bin/gestalt illusion kanizsa --network installed --seeds 1 --controls false)
build(with_package -DCMAKE_PREFIX_PATH=${scratch}/installed -DWITH_CUDA=${WITH_CUDA})
if(WITH_CUDA)
  run(${scratch}/with_package/plugged_in)
endif()
run(${scratch}/with_package/pictures)
run(${scratch}/with_package/gradients)
if(NOT EXISTS ${scratch}/dx.npy)
  message(FATAL_ERROR "examples/gradients.cpp left no dx.npy")
endif()
