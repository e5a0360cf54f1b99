-- The ops behind layers, criteria and optimisers (src/bind/layers.c and the "nn." rows of
-- kernels/pointwise.def). Each checks its operands and resizes its results, which come first.
--
-- A window is nine integers: kH, kW, dH, dW, padH, padW, dilationH, dilationW, and then the count
-- of groups for a convolution or the mode for a pooling (0 max, 1 mean, 2 mean of the part inside
-- the image, 3 sum). Pooling takes one more argument, true to round the output's size up.

---@alias gt.T torch.Tensor

---@class gt.kernels
---@field linear fun(y: gt.T, x: gt.T, weight: gt.T, bias: gt.T?)
---@field linear_grad_input fun(dx: gt.T, x: gt.T, dy: gt.T, weight: gt.T)
---@field linear_grad_weight fun(dweight: gt.T, x: gt.T, dy: gt.T, dbias: gt.T?, scale: number)
---@field conv fun(y: gt.T, x: gt.T, weight: gt.T, bias: gt.T?, ...: integer)
---@field conv_grad_input fun(dx: gt.T, x: gt.T, dy: gt.T, weight: gt.T, ...: integer)
---@field conv_grad_weight fun(dweight: gt.T, x: gt.T, dy: gt.T, dbias: gt.T?, scale: number, ...: integer)
---Max pooling's `choice` is of bytes, or of ints for a window of more than 256 places.
---@field pool fun(y: gt.T, choice: gt.T?, x: gt.T, ...: integer|boolean)
---@field pool_grad fun(dx: gt.T, x: gt.T, dy: gt.T, choice: gt.T?, ...: integer|boolean)
---After x: weight, bias, running mean and variance (each may be nil), training, epsilon, momentum.
---`rows` gets the table of kernels/norm.h, in float or, for doubles, double.
---@field batch_norm fun(y: gt.T, rows: gt.T, x: gt.T, ...: any)
---After dy: weight, dweight and dbias (each may be nil), training, scale.
---@field batch_norm_grad fun(dx: gt.T?, rows: gt.T, x: gt.T, dy: gt.T, ...: any)
---@field softmax fun(y: gt.T, x: gt.T, logarithm: boolean)
---@field softmax_grad fun(dx: gt.T, dy: gt.T, y: gt.T, logarithm: boolean)
---After the class weights: whether x holds logits, whether to average, the label to ignore.
---Waits for the device.
---@field class_loss fun(totalWeight: gt.T, x: gt.T, labels: gt.T, weights: gt.T?, ...: any): number
---The same arguments after dx, and then a factor.
---@field class_loss_grad fun(dx: gt.T, totalWeight: gt.T, x: gt.T, labels: gt.T, ...: any)
---After the gradient: master copy, first and second state, rates and decays (each may be nil),
---then the rule, the flags and the eight scalars of kernels/update.h.
---@field update fun(parameters: gt.T, gradient: gt.T, ...: any)
---@field relu fun(y: gt.T, x: gt.T)
---@field threshold fun(y: gt.T, x: gt.T, threshold: number, value: number)
---@field threshold_grad fun(dx: gt.T, dy: gt.T, x: gt.T, threshold: number)
---@field tanh_grad fun(dx: gt.T, dy: gt.T, y: gt.T)
---@field sigmoid_grad fun(dx: gt.T, dy: gt.T, y: gt.T)
---@field scaled_difference fun(out: gt.T, a: gt.T, b: gt.T, factor: number)
---@field scaled_product fun(out: gt.T, a: gt.T, b: gt.T, factor: number)
---@field squared_distance fun(a: gt.T, b: gt.T): number
---@field count_not_finite fun(x: gt.T): integer
---@field [string] function
local kernels = require("gt.core").nn

return kernels
