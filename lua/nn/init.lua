-- Layers, containers and criteria. Each class has a file of its own, and loads when it is first
-- named.

require("torch")
local lazy = require("gtrun.base.lazy")

local next, setmetatable = next, setmetatable

---@class nn
---@field [string] any
local nn = {}

local FIELDS = [[
    utils Module Criterion
    Concat DepthConcat Parallel ParallelTable MapTable Decorator Bottle DontCast NaN Profile Sum
    Mean Max Min Narrow Select Replicate Squeeze Unsqueeze Transpose Contiguous Collapse Copy
    Convert Padding Index MaskedSelect OneHot Constant WhiteNoise ZeroGrad GradientReversal
    L1Penalty PrintSize SelectTable NarrowTable FlattenTable ZipTable ZipTableOneToMany
    CAddTensorTable CSubTable CDivTable CMaxTable CMinTable MixtureTable MM MV DotProduct
    PairwiseDistance CosineDistance Normalize Abs Exp Log Square Sqrt Power SoftPlus LogSigmoid
    SoftSign HardShrink SoftShrink TanhShrink SoftMin HardTanh Clamp ReLU6 ELU PReLU RReLU CReLU
    GatedLinearUnit CAdd Add CMul Mul Bilinear Euclidean WeightedEuclidean Cosine WeightNorm
    LinearWeightNorm PartialLinear Maxout LayerNormalization SparseLinear IndexLinear Kmeans
    SmoothL1Criterion DistKLDivCriterion WeightedMSECriterion L1Cost MarginCriterion
    SoftMarginCriterion MultiLabelSoftMarginCriterion MultiMarginCriterion MultiLabelMarginCriterion
    HingeEmbeddingCriterion L1HingeEmbeddingCriterion MarginRankingCriterion DistanceRatioCriterion
    CosineEmbeddingCriterion ClassSimplexCriterion MultiCriterion ParallelCriterion ModuleCriterion
    CriterionTable StochasticGradient Jacobian SparseJacobian THNN hessian
    Container Sequential ConcatTable
    DataParallelTable GPU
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
    SpatialReSampling SpatialReSamplingEx
    SpatialFullConvolution SpatialZeroPadding SpatialReflectionPadding
]]

-- For `x.THNN.NAME(x:cdata(), ...)`.
local THNN = setmetatable({}, {
  __index = function(_, name)
    return nn.THNN.kernels["torch.FloatTensor"][name]
  end,
})
for _, class in next, require("gtrun.core").classes do
  if class.isContiguous then
    class.THNN = THNN
  end
end

_G.nn = nn
return lazy.install(nn, lazy.each("nn.", FIELDS))
