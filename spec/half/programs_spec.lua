-- Random programs on overlapping views of scaled, zeroed and plain ranges must give true values.

require("cunn")
local precision = require("gtrun.base.precision")
local support = require("spec.support")

local SIDE, STEPS = 4, 600
local SIZE = 5 * SIDE * SIDE

-- Each takes three matrices, and may write to the first.
-- stylua: ignore
local OPS = {
  function(a) a:zero() end,
  function(a) a:fill(0.25) end,
  function(a, b) a:copy(b) end,
  function(a, b) a:add(b) end,
  function(a, b, c) a:csub(b, c) end,
  function(a, b) a:add(1 / 64, b) end,
  function(a, b) a:mul(b, 1 / 32) end,
  function(a) a:div(0.5) end,
  function(a, b, c) a:cmul(b, c) end,
  function(a, b, c) a:addcmul(0.5, b, c) end,
  function(a, b, c) a:cmax(b, c) end,
  function(a, b) a:clamp(b, -0.1, 0.01) end,
  function(a, b) a:tanh(b) end,
  function(a) a:add(0.125) end,
  function(a, b, c) a:mm(b, c) end,
  function(a, b, c) a:addmm(0.5, b, c) end,
  function(a, b) a:narrow(2, 2, 1):sum(b, 2) end,
  function(a, b) a:indexAdd(2, torch.LongTensor({ 1, 3, 3, 4 }), b) end,
  function(a, b) a:index(b, 1, torch.LongTensor({ 4, 4, 2, 1 })) end,
  function(a, b) a:copy(b:float()) end,
  function(a, b) a:copy(b:cuda()) end,
  function(a) a[2][3] = 0.5 end,
  function(a) for row = 1, SIDE do a[row][row] = 0 end end,
}

local function randomView()
  local step = math.random(3)
  local strides = math.random(2) == 1 and { SIDE * step, 1 } or { 1, SIDE * step }
  local offset = math.random(SIZE - (SIDE - 1) * (SIDE * step + 1))
  return function(storage)
    return storage.new():set(storage:storage(), offset, SIDE, strides[1], SIDE, strides[2])
  end
end

-- Element by element, which unlike a copy leaves the ranges as they are.
local function read(vector)
  local values, storage = {}, vector:storage()
  for i = 1, SIZE do
    values[i] = storage[i]
  end
  return torch.DoubleTensor(values)
end

local function scalePart(vector)
  local first, exponent = math.random(SIZE), 4 * math.random(0, 3)
  local part = vector:narrow(1, first, math.random(SIZE - first + 1))
  local values = torch.DoubleTensor(part:size(1)):uniform(-1, 1)
  precision.declare(part:copy(values:mul(2 ^ (exponent // 4))), exponent)
end

for _, class in ipairs({ "torch.HalfTensor", "torch.CudaHalfTensor" }) do
  it("random programs on scaled ranges give true values in a " .. class, function()
    math.randomseed(1)
    torch.manualSeed(1)
    local vectors = { torch.zeros(SIZE):type(class), torch.zeros(SIZE):type(class) }
    for step = 1, support.onGpu and STEPS // 4 or STEPS do
      scalePart(vectors[math.random(2)])
      local twins, which = { read(vectors[1]), read(vectors[2]) }, math.random(#OPS)
      local halves, doubles = {}, {}
      for i = 1, 3 do
        local owner, view = math.random(2), randomView()
        halves[i], doubles[i] = view(vectors[owner]), view(twins[owner])
      end
      OPS[which](table.unpack(halves))
      OPS[which](table.unpack(doubles))
      for i, twin in ipairs(twins) do
        local gap = (read(vectors[i]) - twin):abs():csub(2e-3, torch.abs(twin)):max()
        assert(gap <= 3e-7, ("step %d, op %d: off by %g"):format(step, which, gap))
      end
    end
  end)
end
