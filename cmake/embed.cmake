# Writes FILES, which are relative to ROOT, into OUTPUT as the table of src/cuda/compile.h.
set(arrays "#include \"cuda/compile.h\"\n")
set(index 0)
foreach(name ${FILES})
  file(READ ${ROOT}/${name} hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  string(APPEND arrays "static const unsigned char file${index}[] = {${bytes}0};\n")
  string(APPEND names "\"${name}\",\n")
  string(APPEND texts "(const char *)file${index},\n")
  math(EXPR index "${index} + 1")
endforeach()
# Users' kernels include these from habit. NVRTC and kernels/cuda/custom.cuh stand in for them.
foreach(name cuda.h cuda_runtime.h float.h cfloat limits.h climits math.h cmath stdint.h cstdint
        stdio.h cstdio)
  string(APPEND names "\"${name}\",\n")
  string(APPEND texts "\"\",\n")
  math(EXPR index "${index} + 1")
endforeach()
file(WRITE ${OUTPUT} "${arrays}const int gt_embedded_count = ${index};
const char *const gt_embedded_names[] = {${names}};
const char *const gt_embedded_texts[] = {${texts}};\n")
