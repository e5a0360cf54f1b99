---@meta
-- The reference for the classes of cudnn that are defined in loops.

---What the twins of nn's layers have in common.
---@class cudnn.Twin

---`cudnn.Twin:setMode(...): self`, `resetMode`, `fastest`, `clearDesc`, `createIODescriptors`,
---`resetDescriptors`, `resetPoolDescriptors`, `resetWeightDescriptors`
---These have no effect, and return the layer. Convolution algorithms are chosen by timing them.

---`cudnn.SpatialConvolution(nInputPlane, nOutputPlane, kW, kH [, dW, dH, padW, padH, groups])`
---As `nn.SpatialConvolution`, but `padH` is 0 by default.
---@class cudnn.SpatialConvolution : nn.SpatialConvolution, cudnn.Twin

---As `nn.SpatialFullConvolution`, with `groups` as an eleventh argument.
---@class cudnn.SpatialFullConvolution : nn.SpatialFullConvolution, cudnn.Twin

---As `nn.SpatialDilatedConvolution`, with `groups` as an eleventh argument. `padH` is 0 by default.
---@class cudnn.SpatialDilatedConvolution : nn.SpatialDilatedConvolution, cudnn.Twin

---The same as `nn.SpatialMaxPooling`.
---@class cudnn.SpatialMaxPooling : nn.SpatialMaxPooling, cudnn.Twin

---`cudnn.SpatialAveragePooling(kW, kH [, dW, dH, padW, padH])`
---As `nn.SpatialAveragePooling`, but the stride is the window by default.
---@class cudnn.SpatialAveragePooling : nn.SpatialAveragePooling, cudnn.Twin

---As `nn.SpatialCrossMapLRN`, with a `size` of 5 by default.
---@class cudnn.SpatialCrossMapLRN : nn.SpatialCrossMapLRN, cudnn.Twin

---`cudnn.TemporalConvolution(inputFrameSize, outputFrameSize, kW [, dW, padding])`
---As `nn.TemporalConvolution`, with frames of zeros at each end, none by default.
---@class cudnn.TemporalConvolution : nn.TemporalConvolution, cudnn.Twin

---The same as `nn.VolumetricConvolution`.
---@class cudnn.VolumetricConvolution : nn.VolumetricConvolution, cudnn.Twin

---The same as `nn.VolumetricFullConvolution`.
---@class cudnn.VolumetricFullConvolution : nn.VolumetricFullConvolution, cudnn.Twin

---The same as `nn.VolumetricDilatedConvolution`.
---@class cudnn.VolumetricDilatedConvolution : nn.VolumetricDilatedConvolution, cudnn.Twin

---The same as `nn.VolumetricMaxPooling`.
---@class cudnn.VolumetricMaxPooling : nn.VolumetricMaxPooling, cudnn.Twin

---The same as `nn.VolumetricAveragePooling`.
---@class cudnn.VolumetricAveragePooling : nn.VolumetricAveragePooling, cudnn.Twin

---The same as `nn.BatchNormalization`.
---@class cudnn.BatchNormalization : nn.BatchNormalization, cudnn.Twin

---The same as `nn.SpatialBatchNormalization`.
---@class cudnn.SpatialBatchNormalization : nn.SpatialBatchNormalization, cudnn.Twin

---The same as `nn.VolumetricBatchNormalization`.
---@class cudnn.VolumetricBatchNormalization : nn.VolumetricBatchNormalization, cudnn.Twin

---The same as `nn.ReLU`.
---@class cudnn.ReLU : nn.ReLU, cudnn.Twin

---The same as `nn.Tanh`. It never works in place.
---@class cudnn.Tanh : nn.Tanh, cudnn.Twin

---The same as `nn.Sigmoid`. It never works in place.
---@class cudnn.Sigmoid : nn.Sigmoid, cudnn.Twin

---As `nn.SoftMax`, but over all the channels and pixels of a sample together.
---@class cudnn.SoftMax : nn.SoftMax, cudnn.Twin

---As `nn.LogSoftMax`, but over all the channels and pixels of a sample together.
---@class cudnn.LogSoftMax : nn.LogSoftMax, cudnn.Twin

---The same as `nn.SpatialSoftMax`.
---@class cudnn.SpatialSoftMax : nn.SpatialSoftMax, cudnn.Twin

---The same as `nn.SpatialLogSoftMax`.
---@class cudnn.SpatialLogSoftMax : nn.SpatialLogSoftMax, cudnn.Twin

---Softmax over the channels at each voxel of N x C x T x H x W.
---@class cudnn.VolumetricSoftMax : nn.Module

---Log-softmax over the channels at each voxel of N x C x T x H x W.
---@class cudnn.VolumetricLogSoftMax : nn.Module

---`nn.CrossEntropyCriterion` at each pixel: N x classes x H x W logits, and N x H x W labels.
---@class cudnn.SpatialCrossEntropyCriterion : nn.CrossEntropyCriterion

---`nn.CrossEntropyCriterion` at each voxel: N x classes x T x H x W logits, and N x T x H x W labels.
---@class cudnn.VolumetricCrossEntropyCriterion : nn.CrossEntropyCriterion

---Long short-term memory, with the shapes and methods of `cudnn.RNN`. Each gate has its own
---`a = W x + bW + R h + bR`, in the order input, forget, candidate, output:
---
---    c = sigmoid(a_forget) * c + sigmoid(a_input) * tanh(a_candidate)
---    h = sigmoid(a_output) * tanh(c)
---@class cudnn.LSTM : cudnn.RNN

---A bidirectional `cudnn.LSTM`. The output has both directions' features, the forward ones first.
---@class cudnn.BLSTM : cudnn.RNN

---Gated recurrent units, with the shapes and methods of `cudnn.RNN`. Each gate has its own
---`a = W x + bW` and `b = R h + bR`, in the order reset, update, candidate:
---
---    r, z = sigmoid(a_reset + b_reset), sigmoid(a_update + b_update)
---    h = (1 - z) * tanh(a_candidate + r * b_candidate) + z * h
---@class cudnn.GRU : cudnn.RNN

---A bidirectional `cudnn.GRU`. The output has both directions' features, the forward ones first.
---@class cudnn.BGRU : cudnn.RNN

---A plain recurrent layer: `h = tanh(W x + bW + R h + bR)`.
---@class cudnn.RNNTanh : cudnn.RNN

---A plain recurrent layer: `h = max(W x + bW + R h + bR, 0)`.
---@class cudnn.RNNReLU : cudnn.RNN
