-- Torch7's binding to its C kernels. Scripts may require it, but it holds none of those kernels.

local nn = require("nn")

local THNN = { kernels = {} }
nn.THNN = THNN

---@param tensor? torch.Tensor
---@return torch.Tensor? tensor
function THNN.optionalTensor(tensor)
  return tensor
end

return THNN
