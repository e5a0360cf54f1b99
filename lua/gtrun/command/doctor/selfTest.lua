-- The doctor's self-test: one small job for each CUDA library, in float and half, against the CPU.

local core = require("gtrun.core")
local nn = require("nn")
local torch = require("torch")

local ipairs, pcall, tostring = ipairs, pcall, tostring

local TYPES = {
  { name = "float", class = "torch.CudaTensor", tolerance = 1e-4 },
  { name = "half", class = "torch.CudaHalfTensor", tolerance = 1e-2 },
}

---@param class string
---@param ... integer sizes
---@return torch.Tensor values from -1 to 1 that half holds exactly
local function pattern(class, ...)
  local values = torch.DoubleTensor(...)
  values:copy(torch.range(torch.DoubleTensor(), 1, values:nElement()))
  return values:sin():mul(64):round():div(64):type(class)
end

---@type { name: string, run: fun(class: string): torch.Tensor }[]
local JOBS = {
  {
    name = "copy",
    run = function(class)
      return pattern(class, 1000)
    end,
  },
  {
    name = "kernels",
    run = function(class)
      return pattern(class, 30, 40):mul(2):add(1):tanh():sum(2)
    end,
  },
  {
    name = "matrices",
    run = function(class)
      return pattern(class, 32, 64) * pattern(class, 64, 48)
    end,
  },
  {
    name = "convolution",
    run = function(class)
      local layer = nn.SpatialConvolution(8, 16, 3, 3):type(class)
      layer.weight:copy(pattern(class, 16, 8, 3, 3))
      layer.bias:fill(0.5)
      return layer:forward(pattern(class, 2, 8, 10, 10))
    end,
  },
}

---@class gt.doctor.Check
---@field type string
---@field name string
---@field ok boolean
---@field problem? string

---@param job table
---@param type table
local function compare(job, type)
  local expected, got = job.run("torch.DoubleTensor"), job.run(type.class):double()
  local distance = (got - expected):norm() / expected:norm()
  if distance > type.tolerance or distance ~= distance then
    error(("off by %.3g of the CPU's result, above %.3g"):format(distance, type.tolerance), 0)
  end
end

---@param device integer the only one that is opened
---@return gt.doctor.Check[]
---@return boolean passed
return function(device)
  local opened, refusal = pcall(function()
    core.cuda.set_device(device)
    core.cuda.memory()
  end)
  if not opened then
    return { { type = "any", name = "open", ok = false, problem = tostring(refusal) } }, false
  end
  local checks, passed = {}, true
  for _, type in ipairs(TYPES) do
    for _, job in ipairs(JOBS) do
      local ok, problem = pcall(compare, job, type)
      checks[#checks + 1] = {
        type = type.name,
        name = job.name,
        ok = ok,
        problem = not ok and tostring(problem) or nil,
      }
      passed = passed and ok
    end
  end
  return checks, passed
end
