-- The numbers that Caffe's binary files give to the fields that are read. Others are passed over,
-- but in a layer's settings, whose `inert` lists those that may be, they are noted by number.

---A field is its name and its kind: "integer", "boolean", "float", "string", "Float" or "Double"
---for a run of weights, a list of an enum's names from 0, or another message's fields.
---@alias loadcaffe.Fields table<integer|"inert", table>

---@param names table<integer, string>
---@param others loadcaffe.Fields
---@return loadcaffe.Fields
local function integers(names, others)
  for number, name in pairs(names) do
    others[number] = { name, "integer" }
  end
  return others
end

local BLOB = integers({ "num", "channels", "height", "width" }, {
  [5] = { "data", "Float" },
  [7] = { "shape", { { "dim", "integer" } } },
  [8] = { "data", "Double" },
})

local CONVOLUTION = integers({
  [1] = "num_output",
  [3] = "pad",
  [4] = "kernel_size",
  [5] = "group",
  [6] = "stride",
  [9] = "pad_h",
  [10] = "pad_w",
  [11] = "kernel_h",
  [12] = "kernel_w",
  [13] = "stride_h",
  [14] = "stride_w",
  [16] = "axis",
  [18] = "dilation",
}, { [2] = { "bias_term", "boolean" } })

local POOLING = integers({
  [2] = "kernel_size",
  [3] = "stride",
  [4] = "pad",
  [5] = "kernel_h",
  [6] = "kernel_w",
  [7] = "stride_h",
  [8] = "stride_w",
  [9] = "pad_h",
  [10] = "pad_w",
}, {
  [1] = { "pool", "integer", enum = { [0] = "MAX", "AVE", "STOCHASTIC" } },
  [12] = { "global_pooling", "boolean" },
  [13] = { "round_mode", "integer", enum = { [0] = "CEIL", "FLOOR" } },
})

local INNER_PRODUCT = integers(
  { [1] = "num_output", [5] = "axis" },
  { [2] = { "bias_term", "boolean" }, [6] = { "transpose", "boolean" } }
)

local LRN = {
  { "local_size", "integer" },
  { "alpha", "float" },
  { "beta", "float" },
  { "norm_region", "integer", enum = { [0] = "ACROSS_CHANNELS", "WITHIN_CHANNEL" } },
  { "k", "float" },
}

local DROPOUT, RELU = { { "dropout_ratio", "float" } }, { { "negative_slope", "float" } }
local SOFTMAX = { [2] = { "axis", "integer" } }

CONVOLUTION.inert = { [7] = true, [8] = true, [15] = true, [17] = true } -- fillers and engines
POOLING.inert, INNER_PRODUCT.inert = { [11] = true }, { [3] = true, [4] = true }
LRN.inert, DROPOUT.inert, RELU.inert, SOFTMAX.inert = { [6] = true }, {}, { [2] = true }, { true }

local LAYER = {
  { "name", "string" },
  { "type", "string" },
  { "bottom", "string" },
  { "top", "string" },
  [7] = { "blobs", BLOB },
  [106] = { "convolution_param", CONVOLUTION },
  [108] = { "dropout_param", DROPOUT },
  [117] = { "inner_product_param", INNER_PRODUCT },
  [118] = { "lrn_param", LRN },
  [121] = { "pooling_param", POOLING },
  [123] = { "relu_param", RELU },
  [125] = { "softmax_param", SOFTMAX },
  [135] = { "flatten_param", integers({ "axis", "end_axis" }, {}) },
}

local V1_TYPES = {}
for name in
  ([[ACCURACY BNLL CONCAT CONVOLUTION DATA DROPOUT EUCLIDEAN_LOSS FLATTEN HDF5_DATA HDF5_OUTPUT
  IM2COL IMAGE_DATA INFOGAIN_LOSS INNER_PRODUCT LRN MULTINOMIAL_LOGISTIC_LOSS POOLING RELU SIGMOID
  SOFTMAX SOFTMAX_LOSS SPLIT TANH WINDOW_DATA ELTWISE POWER SIGMOID_CROSS_ENTROPY_LOSS HINGE_LOSS
  MEMORY_DATA ARGMAX THRESHOLD DUMMY_DATA SLICE MVN ABSVAL SILENCE CONTRASTIVE_LOSS EXP
  DECONVOLUTION]]):gmatch("%S+")
do
  V1_TYPES[#V1_TYPES + 1] = name
end

local V1_LAYER = {
  { "layer", {} },
  { "bottom", "string" },
  { "top", "string" },
  { "name", "string" },
  { "type", "integer", enum = V1_TYPES },
  { "blobs", BLOB },
  [10] = { "convolution_param", CONVOLUTION },
  [12] = { "dropout_param", DROPOUT },
  [17] = { "inner_product_param", INNER_PRODUCT },
  [18] = { "lrn_param", LRN },
  [19] = { "pooling_param", POOLING },
  [30] = { "relu_param", RELU },
  [39] = { "softmax_param", SOFTMAX },
}

---@type loadcaffe.Fields
return { [2] = { "layers", V1_LAYER }, [100] = { "layer", LAYER } }
