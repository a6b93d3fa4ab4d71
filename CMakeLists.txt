cmake_minimum_required(VERSION 3.26)
project(markovx LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(Cython REQUIRED)
include(UseCython)

execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import pythran; print(pythran.get_include(), end='')"
  OUTPUT_VARIABLE XSIMD_INCLUDE COMMAND_ERROR_IS_FATAL ANY)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

set(KERNELS "${CMAKE_CURRENT_SOURCE_DIR}/src/markovx/_kernels")
set(SHARED_MODULE markovx._kernels.cython_support)
set(DIRECTIVES language_level=3,boundscheck=False,wraparound=False,initializedcheck=False)
string(APPEND DIRECTIVES ,cdivision=True,auto_pickle=False,binding=False)

# Each instruction set, with its compiler flags. `cpu.pyx` asks the CPU for the same features.
set(ISAS baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND ISAS avx2 avx512)
  set(FLAGS_avx2 -mavx2 -mfma)
  set(FLAGS_avx512 -mavx2 -mfma -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl)
endif()

function(add_extension name source)
  if(SKBUILD_SABI_COMPONENT)
    set(stable_abi USE_SABI 3.11)
  endif()
  Python_add_library(${name} MODULE WITH_SOABI ${stable_abi} "${source}")
  target_include_directories(${name} PRIVATE "${KERNELS}")
  target_include_directories(${name} SYSTEM PRIVATE "${XSIMD_INCLUDE}")
  # Only the kernels' own calls to fma may fuse, so that rounding does not depend on inlining.
  target_compile_options(${name} PRIVATE -ffp-contract=off ${ARGN})
  install(TARGETS ${name} DESTINATION markovx/_kernels)
endfunction()

# Builds `job`.pyx as the module `name`, with any further arguments as compiler flags.
function(add_kernel job name)
  Cython_transpile("${KERNELS}/${job}.pyx"
    LANGUAGE CXX
    MODULE_NAME markovx._kernels.${name}
    OUTPUT ${name}.cxx
    OUTPUT_VARIABLE source
    CYTHON_ARGS -I "${CMAKE_CURRENT_SOURCE_DIR}/src" -X ${DIRECTIVES} --shared ${SHARED_MODULE})
  add_extension(${name} "${source}" ${ARGN})
endfunction()

function(add_vector_kernel job)
  foreach(isa IN LISTS ISAS)
    add_kernel(${job} ${job}_${isa} ${FLAGS_${isa}})
  endforeach()
endfunction()

# A kernel whose lanes hold an HMM's states also gets a build that is two lanes wide, with AVX2's
# instructions. Two-state models are common, and a shuffle within 128 bits takes half the time.
function(add_state_kernel job)
  add_vector_kernel(${job})
  if(avx2 IN_LIST ISAS)
    add_kernel(${job} ${job}_pair ${FLAGS_avx2} -DLANES_PAIR)
  endif()
endfunction()

# Cython's memoryview code, compiled once for all the modules.
add_custom_command(
  OUTPUT cython_support.cxx
  COMMAND Cython::Cython --cplus -X ${DIRECTIVES} --generate-shared cython_support.cxx)
add_extension(cython_support cython_support.cxx)

add_kernel(cpu cpu)
add_state_kernel(hmm)
add_state_kernel(stream)
add_state_kernel(hsmm)
add_kernel(detours detours)
add_kernel(numbers numbers)
add_kernel(rows rows)
add_kernel(sampling sampling)
add_kernel(stochastic stochastic)
add_kernel(scatter scatter)
add_kernel(symbols symbols)
add_state_kernel(gaussian)
add_state_kernel(counts)
add_state_kernel(mixture)
add_vector_kernel(elimination)
add_kernel(fill fill)
add_kernel(sweeps sweeps)
add_vector_kernel(bellman)
add_vector_kernel(bands)
add_kernel(counting counting)
add_kernel(ngram ngram)
add_kernel(pagerank pagerank)
add_vector_kernel(spins)
add_kernel(packing packing)
add_vector_kernel(potts)
add_vector_kernel(beliefs)
add_kernel(clusters clusters)
add_kernel(cuts cuts)
add_kernel(graphs graphs)
add_vector_kernel(networks)
add_kernel(factors factors)
add_kernel(triangulation triangulation)
add_kernel(constraints constraints)
add_vector_kernel(junction)
add_vector_kernel(loopy)
add_vector_kernel(odds)
add_vector_kernel(singles)
add_vector_kernel(conditionals)
add_vector_kernel(uniformization)
add_vector_kernel(panel)
add_kernel(pruning pruning)
add_kernel(experience experience)
add_vector_kernel(backup)
add_vector_kernel(search)
add_kernel(supports supports)
add_kernel(tokens tokens)
add_kernel(words words)
add_vector_kernel(envelope)
add_kernel(pomcp pomcp)
add_vector_kernel(levels)
