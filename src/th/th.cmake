# Torch7's C libraries, and the folder in which its packages expect to find them. In a build folder
# that is `torch`, and once installed lib/gtrun/torch. docs/rocks.md shows how it is used.

set(prefix ${CMAKE_BINARY_DIR}/torch)
set(here ${CMAKE_CURRENT_LIST_DIR})

# Torch7 had three libraries. Here they are one, which is also the Lua module gtrun.native.th. A
# package finds it by its soname once that module has been loaded, wherever gtrun lies.
gt_add_module(th Threads::Threads ${OPENBLAS_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(module_th PRIVATE ${prefix}/include)
target_include_directories(module_th SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIR})
target_link_options(module_th PRIVATE -Wl,-soname,libgtrun_th.so.0 -Wl,-z,nodelete
                    -Wl,-Bsymbolic-functions)
set_property(SOURCE ${here}/exports.c PROPERTY COMPILE_OPTIONS -O0 -g0 -fno-sanitize=all) # 3,000 stubs
file(MAKE_DIRECTORY ${prefix}/lib ${prefix}/bin)
# Some packages link to LuaJIT too. They get Lua from the program.
foreach(name TH.so THC.so luaT.so luajit.so gtrun_th.so.0)
  file(CREATE_LINK ../../modules/gtrun/native/th.so ${prefix}/lib/lib${name} SYMBOLIC)
endforeach()

file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${here} ${here}/include/* ${here}/prefix/*)
foreach(file ${files})
  string(REGEX REPLACE "^prefix/" "" place ${file})
  configure_file(${here}/${file} ${prefix}/${place} COPYONLY)
endforeach()

function(th_write file text)
  file(CONFIGURE OUTPUT ${prefix}/include/${file} CONTENT "${text}" @ONLY)
endfunction()

# Packages include parts of the libraries by these names. Each gives the whole.
foreach(part Allocator Atomic Blas LogAdd Math Random Storage Tensor TensorDimApply TensorMacros Vector)
  th_write(TH/TH${part}.h "#include \"TH.h\"\n")
endforeach()
foreach(part Atomics.cuh Blas.h DeviceUtils.cuh General.h Storage.h Tensor.h TensorCopy.h
             TensorMath.h TensorRandom.h)
  th_write(THC/THC${part} "#include \"THC.h\"\n")
endforeach()
th_write(THC/THCDeviceTensorUtils.cuh "#include \"THCDeviceTensor.cuh\"\n")
th_write(THC/THCReduceApplyUtils.cuh "#include \"THCApply.cuh\"\n")
# Layers that began as copies of cunn's include its header, though they call nothing in it.
th_write(THC/THCUNN.h "#include \"THCApply.cuh\"\n")

# The generators: each includes the file that TH_GENERIC_FILE names, once for each of its types.
#                real            accreal  largest value
set(th_Byte   "unsigned char"    long     UCHAR_MAX)
set(th_Char   char               long     CHAR_MAX)
set(th_Short  short              long     SHRT_MAX)
set(th_Int    int                long     INT_MAX)
set(th_Long   long               long     LONG_MAX)
set(th_Float  float              double   FLT_MAX)
set(th_Double double             double   DBL_MAX)

function(th_generator library name)
  set(text "")
  foreach(type ${ARGN})
    list(GET th_${type} 0 real)
    list(GET th_${type} 1 accreal)
    list(GET th_${type} 2 largest)
    string(TOUPPER ${type} upper)
    set(class Cuda${type})
    if(library STREQUAL THC AND type STREQUAL Float)
      set(accreal float)
      set(class Cuda)
    endif()
    set(definitions "real ${real}" "accreal ${accreal}" "Real ${type}" "CReal ${class}"
        "THInf ${largest}" "${library}_REAL_IS_${upper}"
        "TH_CONVERT_REAL_TO_ACCREAL(x) ((accreal)(x))" "TH_CONVERT_ACCREAL_TO_REAL(x) ((real)(x))")
    list(TRANSFORM definitions PREPEND "#define " OUTPUT_VARIABLE before)
    list(TRANSFORM definitions REPLACE "^([A-Za-z_]+).*$" "#undef \\1" OUTPUT_VARIABLE after)
    list(JOIN before "\n" before)
    list(JOIN after "\n" after)
    string(APPEND text "${before}\n#include ${library}_GENERIC_FILE\n${after}\n\n")
  endforeach()
  th_write(${library}/${library}Generate${name}.h "${text}#undef ${library}_GENERIC_FILE\n")
endfunction()

foreach(library TH THC)
  th_generator(${library} AllTypes Byte Char Short Int Long Float Double)
  th_generator(${library} IntTypes Byte Char Short Int Long)
  th_generator(${library} FloatTypes Float Double)
  foreach(type Byte Char Short Int Long Float Double)
    th_generator(${library} ${type}Type ${type})
  endforeach()
endforeach()

# Old scripts run the first. LuaRocks looks for the second, which must stay out of the PATH.
file(CREATE_LINK ../../gtrun ${prefix}/bin/th SYMBOLIC)
file(CREATE_LINK bin/th ${prefix}/lua5.4 SYMBOLIC)
foreach(name luajit qlua) # Torch7's other interpreters
  file(CREATE_LINK th ${prefix}/bin/${name} SYMBOLIC)
endforeach()
