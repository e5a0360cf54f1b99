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

---Attention where libraries have failed: every score is near -120, and the keys end within a tile.
---@param class string
---@param batch integer copies of one sample
---@param length integer
---@return torch.Tensor results the last copy's output and gradients, side by side
local function attend(class, batch, length)
  local function input(first, offset)
    local sample = pattern("torch.DoubleTensor", first + length, 64):narrow(1, first, length)
    return sample:div(4):add(offset):view(1, length, 1, 64):type(class):repeatTensor(batch, 1, 1, 1)
  end
  local query, key, value, gradOutput = input(1, 3.875), input(2, -3.875), input(3, 0), input(4, 1)
  local results, attending =
    { key.new(), key.new(), key.new(), key.new() }, require("gt.nn.attending")
  local output = results[1]
  local saved = attending.forward(output, query, key, value, {})
  attending.backward(
    saved,
    results[2],
    results[3],
    results[4],
    query,
    key,
    value,
    output,
    gradOutput
  )
  return torch.cat(results, 3):narrow(1, batch, 1)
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
  {
    name = "attention",
    run = function(class)
      -- Only a GPU is given enough copies of the sample for cuDNN to take them.
      local onGpu = class:find("Cuda") and not select(2, core.cuda.count())
      return torch.cat(attend(class, 1, 197), attend(class, onGpu and 112 or 1, 576), 2)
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
