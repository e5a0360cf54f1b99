-- The nn package. Each class has a file of its own, which is loaded when the class is first named.

require("torch")

local next, rawget, require, setmetatable = next, rawget, require, setmetatable

---@class nn
---@field [string] any
local nn = {}

---@type table<string, boolean> fields that the module "nn.FIELD" defines
local LAZY = {}
for name in
  ([[
    utils Module Criterion
    Container Sequential ConcatTable
    CAddTable Identity View Reshape
    Linear LookupTable
    SpatialConvolution SpatialConvolutionMM SpatialMaxPooling SpatialAveragePooling
    FeatureLPPooling PixelShuffle SpatialAdaptiveAveragePooling SpatialAdaptiveMaxPooling
    SpatialAutoCropMSECriterion SpatialClassNLLCriterion SpatialContrastiveNormalization
    SpatialConvolutionLocal SpatialConvolutionMap SpatialCrossMapLRN SpatialDepthWiseConvolution
    SpatialDilatedConvolution SpatialDilatedMaxPooling SpatialDivisiveNormalization SpatialDropout
    SpatialFractionalMaxPooling SpatialFullConvolutionMap SpatialLPPooling SpatialLogSoftMax
    SpatialMaxUnpooling SpatialReplicationPadding SpatialSoftMax SpatialSubSampling
    SpatialSubtractiveNormalization SpatialUpSamplingBilinear SpatialUpSamplingNearest
    TemporalConvolution TemporalDynamicKMaxPooling TemporalMaxPooling TemporalRowConvolution
    TemporalSubSampling UpSampling VolumetricAveragePooling VolumetricBatchNormalization
    VolumetricConvolution VolumetricDilatedConvolution VolumetricDilatedMaxPooling
    VolumetricDropout VolumetricFractionalMaxPooling VolumetricFullConvolution
    VolumetricMaxPooling VolumetricMaxUnpooling VolumetricReplicationPadding tables
    Threshold ReLU Tanh Sigmoid SoftMax LogSoftMax Dropout
    BatchNormalization SpatialBatchNormalization
    ClassNLLCriterion CrossEntropyCriterion MSECriterion AbsCriterion BCECriterion
    CMulTable JoinTable SplitTable
    AddConstant MulConstant LeakyReLU
    SpatialFullConvolution SpatialZeroPadding SpatialReflectionPadding
  ]]):gmatch("%S+")
do
  LAZY[name] = true
end

_G.nn = nn
return setmetatable(nn, {
  __index = function(_, name)
    if LAZY[name] then
      require("nn." .. name)
      return rawget(nn, name)
    end
  end,
  __pairs = function()
    for name in next, LAZY do
      local _ = nn[name]
    end
    return next, nn, nil
  end,
})
