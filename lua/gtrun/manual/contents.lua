-- The reference's table of contents, which is also the list of public names.
--
-- A row is a heading, an owner, and names in that owner. Among the names, "." is the owner itself, and
-- "*" is each of its functions and classes that no row names. A class brings its methods along.

local contents = {}

---The files and folders under lua/ whose annotations are read.
contents.sources = "meta torch nn optim cutorch cudnn image graph nngraph gnuplot.lua paths gt"

---The tables whose every field must be in the reference. A parent comes before its children.
contents.packages = {}
for name in
  ([[
    torch nn nn.utils nn.tables nn.hessian optim cutorch cudnn cudnn.functional image nngraph
    nngraph.simple_print gnuplot gt gt.checkpoint gt.data gt.dist gt.dlpack gt.io gt.log gt.nn
    gt.pretrained gt.profile gt.schedule paths
  ]]):gmatch("%S+")
do
  table.insert(contents.packages, name)
end

---@type table<string, string> the hand-written page of each of the other bundled packages
contents.guides = {}
for page, names in pairs({
  formats = "csvigo hdf5 loadcaffe",
  image = "display graphicsmagick snappy",
  packages = "argcheck cjson dok iterm nnx optnet tds torchnet trepl",
  threads = "threads",
  utilities = "sys xlua",
}) do
  for name in names:gmatch("%S+") do
    contents.guides[name] = page
  end
end

-- stylua: ignore
contents.pages = {
  {
    name = "tensors", title = "Tensors and storages",
    { "Making a tensor", "torch", [[
      Tensor zeros ones eye range linspace logspace setdefaulttensortype getdefaulttensortype
      isTensor]] },
    { "Shape", "torch.Tensor", [[
      dim size nElement stride storage storageOffset elementSize getDevice isContiguous isSize
      isSameSizeAs isSetTo resize resizeAs set]] },
    { "Slices", "torch.Tensor", "narrow sub select t transpose unfold" },
    { "Other views", "torch", "view viewAs expand expandAs permute squeeze split chunk" },
    { "Copying and converting", "torch.Tensor", "copy copyAsync clone contiguous type typeAs float real" },
    { "Filling, joining and repeating", "torch", "fill zero cat reshape repeatTensor totable numel" },
    { "Reading by index", "torch", "index gather scatter nonzero" },
    { "Indices and masks", "torch.Tensor", [[
      indexCopy indexAdd indexFill maskedSelect maskedFill maskedCopy]] },
    { "Other methods", "torch.Tensor", "apply map map2 *" },
    { "Storages", "torch", "Storage isStorage" },
  },
  {
    name = "maths", title = "Maths",
    { "Arithmetic", "torch", [[
      add csub mul div cmul cdiv addcmul addcdiv pow cpow fmod cfmod remainder cremainder lerp clamp
      cmax cmin]] },
    { "Functions of each element", "torch", [[
      abs sign neg cinv floor ceil round trunc frac sqrt rsqrt exp log log1p sigmoid sin cos tan asin
      acos atan atan2 sinh cosh tanh]] },
    { "Comparisons", "torch", "eq ne lt le gt ge equal all any" },
    { "Bits", "torch", "bitand bitor bitxor lshift rshift" },
    { "Reductions", "torch", "sum prod mean var std max min norm dist dot trace" },
    { "Sorting and running totals", "torch", [[
      sort topk kthvalue median mode cumsum cumprod renorm cross]] },
    { "Matrix multiplication", "torch", [[
      mm mv ger bmm addmm addmv addr baddbmm addbmm diag tril triu]] },
    { "Histograms and convolution", "torch", "histc bhistc conv2 xcorr2 conv3 xcorr3" },
    { "Linear algebra", "torch", [[
      gesv trtrs gels inverse potrf pstrf potrs potri symeig eig svd qr geqrf orgqr ormqr]] },
  },
  {
    name = "random", title = "Random numbers",
    { "Seeds", "torch", "manualSeed seed initialSeed getRNGState setRNGState Generator" },
    { "Random tensors", "torch", [[
      rand randn randperm multinomial multinomialAliasSetup multinomialAlias]] },
    { "Distributions", "torch", [[
      uniform normal logNormal exponential cauchy geometric bernoulli random]] },
  },
  {
    name = "nn", title = "Modules and containers",
    { "The base class", "nn", "Module" },
    { "Containers", "nn", [[
      Sequential Concat DepthConcat Parallel ConcatTable ParallelTable MapTable Container]] },
    { "Wrappers", "nn", "Bottle WeightNorm DontCast NaN Profile Decorator" },
    { "Several devices", "nn", "DataParallelTable GPU" },
    { "Tools", "nn", "StochasticGradient Jacobian SparseJacobian hessian utils THNN" },
  },
  {
    name = "layers", title = "Layers",
    { "Layers with weights", "nn", [[
      Linear LookupTable Bilinear Add CAdd Mul CMul Euclidean WeightedEuclidean Cosine
      LinearWeightNorm PartialLinear SparseLinear Maxout Kmeans]] },
    { "Activations", "nn", [[
      ReLU LeakyReLU PReLU RReLU ELU ReLU6 CReLU Threshold Tanh Sigmoid LogSigmoid HardTanh Clamp
      SoftPlus SoftSign HardShrink SoftShrink TanhShrink GatedLinearUnit SoftMax LogSoftMax SoftMin]] },
    { "Normalisation and noise", "nn", [[
      BatchNormalization LayerNormalization Normalize Dropout WhiteNoise]] },
    { "Arithmetic layers", "nn", "AddConstant MulConstant Abs Exp Log Square Sqrt Power Sum Mean Max Min" },
    { "Shapes", "nn", [[
      View Reshape Collapse Squeeze Unsqueeze Transpose Narrow Select Replicate Padding Contiguous
      Copy Convert OneHot Constant Identity]] },
    { "Combining tensors", "nn", [[
      CAddTable CSubTable CMulTable CDivTable CMaxTable CMinTable CAddTensorTable JoinTable
      MixtureTable MM MV DotProduct CosineDistance PairwiseDistance Index MaskedSelect]] },
    { "Rearranging tables", "nn", [[
      SplitTable SelectTable NarrowTable FlattenTable ZipTable ZipTableOneToMany]] },
    { "Changing gradients", "nn", "ZeroGrad GradientReversal L1Penalty PrintSize" },
    { "Not supported", "nn", "IndexLinear" },
  },
  {
    name = "spatial", title = "Layers over images, sequences and volumes",
    { "Convolution over images", "nn", [[
      SpatialConvolution SpatialFullConvolution SpatialDilatedConvolution SpatialDepthWiseConvolution
      SpatialConvolutionMM SpatialConvolutionLocal SpatialConvolutionMap SpatialFullConvolutionMap
      tables SpatialSubSampling]] },
    { "Pooling", "nn", [[
      SpatialMaxPooling SpatialAveragePooling SpatialAdaptiveAveragePooling SpatialAdaptiveMaxPooling
      SpatialDilatedMaxPooling SpatialFractionalMaxPooling SpatialLPPooling FeatureLPPooling
      SpatialMaxUnpooling]] },
    { "Resizing and padding", "nn", [[
      SpatialUpSamplingNearest SpatialUpSamplingBilinear UpSampling PixelShuffle SpatialReSampling
      SpatialReSamplingEx SpatialZeroPadding SpatialReflectionPadding SpatialReplicationPadding]] },
    { "Normalising images", "nn", [[
      SpatialBatchNormalization SpatialDropout SpatialSoftMax SpatialLogSoftMax SpatialCrossMapLRN
      SpatialSubtractiveNormalization SpatialDivisiveNormalization SpatialContrastiveNormalization]] },
    { "Sequences", "nn", [[
      TemporalConvolution TemporalRowConvolution TemporalSubSampling TemporalMaxPooling
      TemporalDynamicKMaxPooling]] },
    { "Volumes", "nn", [[
      VolumetricConvolution VolumetricFullConvolution VolumetricDilatedConvolution
      VolumetricMaxPooling VolumetricAveragePooling VolumetricDilatedMaxPooling
      VolumetricFractionalMaxPooling VolumetricMaxUnpooling VolumetricBatchNormalization
      VolumetricDropout VolumetricReplicationPadding]] },
  },
  {
    name = "criteria", title = "Criteria (loss functions)",
    { "The base of criteria", "nn", "Criterion" },
    { "Classification losses", "nn", [[
      CrossEntropyCriterion ClassNLLCriterion SpatialClassNLLCriterion BCECriterion
      MultiLabelSoftMarginCriterion DistKLDivCriterion MarginCriterion SoftMarginCriterion
      MultiMarginCriterion MultiLabelMarginCriterion ClassSimplexCriterion]] },
    { "Regression losses", "nn", [[
      MSECriterion AbsCriterion SmoothL1Criterion WeightedMSECriterion SpatialAutoCropMSECriterion
      L1Cost]] },
    { "Embedding and ranking losses", "nn", [[
      CosineEmbeddingCriterion HingeEmbeddingCriterion L1HingeEmbeddingCriterion
      MarginRankingCriterion DistanceRatioCriterion]] },
    { "Combining criteria", "nn", "MultiCriterion ParallelCriterion ModuleCriterion CriterionTable" },
  },
  {
    name = "optim", title = "Optimisers",
    { "Gradient descent", "optim", "sgd adam adamw muon rmsprop adagrad adadelta adamax nag asgd rprop" },
    { "Whole-batch methods", "optim", "lbfgs lswolfe cg FistaLS polyinterp" },
    { "Without gradients", "optim", "cmaes de" },
    { "Checking and reporting", "optim", "checkgrad ConfusionMatrix Logger" },
  },
  {
    name = "gt-nn", title = "The layers of gt.nn",
    { "Whole models", "gt.nn", "GPT Encoder generate setCache" },
    { "Attention and blocks", "gt.nn", [[
      TransformerBlock MultiHeadAttention FeedForward Gated Rotary Masked]] },
    { "Plain layers", "gt.nn", [[
      Linear Embedding PositionEmbedding LayerNorm RMSNorm GroupNorm GELU SiLU LinearCrossEntropy]] },
    { "Fine-tuning", "gt.nn", "addLoRA mergeLoRA LoRA vectors" },
    { "Building blocks", "gt.nn", "Function *" },
  },
  {
    name = "functions", title = "Autograd and tensor functions",
    { "Autograd", "gt", "grad trace detach withGradient recompute flatten" },
    { "Tensor functions", "gt", [[
      matmul einsum where stack unsqueeze argmax argmin softmax logSoftmax logsumexp isnan]] },
    { "Layers as functions", "gt", [[
      linear conv1d conv2d convTranspose2d maxPool2d avgPool2d upsample2d layerNorm rmsNorm
      groupNorm batchNorm relu leakyRelu gelu silu softplus dropout attention crossEntropy]] },
  },
  {
    name = "gt", title = "Training, data and pretrained models",
    { "Training", "gt", "clipGradNorm LossScaler shareBuffers checkpoint data" },
    { "Data loaders", "gt.data", "Loader" },
    { "Pretrained models", "gt", "pretrained" },
    { "Tokenizers", "gt.pretrained", "Tokenizer" },
    { "Several processes", "gt", "dist" },
    { "Data-parallel models", "gt.dist", "DataParallel" },
    { "Your own operations", "gt", "pointwise kernel dlpack" },
    { "Settings and measurements", "gt", "profile *" },
  },
  {
    name = "log", title = "Progress, TensorBoard, schedules and charts",
    { "Progress bars", "gt.log", "progress Progress" },
    { "TensorBoard", "gt.log", "writer Writer" },
    { "Learning rate schedules", "gt", "schedule" },
    { "Charts", "gnuplot", "*" },
  },
  {
    name = "recurrent", title = "Recurrent layers",
    { "Recurrent classes", "cudnn", "LSTM BLSTM GRU BGRU RNNTanh RNNReLU RNN" },
  },
  {
    name = "nngraph", title = "nngraph",
    { "Graphs as modules", "nn", "gModule ModuleFromCriterion" },
    { "Nodes and pictures", "nngraph", "Node * simple_print" },
  },
  {
    name = "cutorch", title = "cutorch and cudnn",
    { "Devices", "cutorch", [[
      getDeviceCount getDevice setDevice withDevice synchronize synchronizeAll getMemoryUsage
      getDeviceProperties deviceReset]] },
    { "Seeds of devices", "cutorch", [[
      manualSeed manualSeedAll seed seedAll initialSeed getRNGState setRNGState]] },
    { "Streams", "cutorch", [[
      reserveStreams getNumStreams getStream setStream setDefaultStream streamSynchronize
      streamWaitFor streamWaitForMultiDevice streamBarrier streamBarrierMultiDevice Event]] },
    { "Pinned memory, and the rest of cutorch", "cutorch", "*" },
    { "cudnn", "cudnn", "convert benchmark Twin * functional" },
  },
  {
    name = "image", title = "Images",
    { "Image files", "image", [[
      load decompress save saveJPG compressJPG getSize getJPGsize maxPixels is_supported
      supported_filetypes]] },
    { "Geometry", "image", [[
      scale crop translate hflip vflip flip rotate warp affinetransform polar logpolar]] },
    { "Colour", "image", "rgb2y rgb2hsv rgb2yuv rgb2nrgb colormap jetColormap y2jet" },
    { "Filters", "image", [[
      convolve gaussian gaussian1D laplacian gaussianpyramid lcn erode dilate minmax]] },
    { "Drawing and showing", "image", "*" },
  },
  {
    name = "files", title = "Files and serialisation",
    { "Functions that save and load", "torch", [[
      save load serialize deserialize serializeToStorage deserializeFromStorage]] },
    { "NumPy, safetensors and IDX", "gt", "io" },
    { "File objects", "torch", "DiskFile MemoryFile PipeFile File" },
  },
  {
    name = "utilities", title = "Utilities",
    { "Classes", "torch", [[
      class type typename isTypeOf getmetatable getconstructortable setmetatable factory version
      newmetatable metatype isequal]] },
    { "Command lines, timers and tests", "torch", "CmdLine Timer tic toc Tester TestSuite" },
    { "Threads and the host", "torch", "*" },
    { "File names and directories", "paths", "*" },
  },
}

return contents
