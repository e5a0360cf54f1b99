-- Linear layers large enough to be served from aligned copies, whose weights are written by every
-- route that a script has.

local api = require("spec.api")
local core = require("gtrun.core")
local gt = require("gt")

local cuda, ops = core.cuda, core.nn

local SIDE, ROOM = 512, 2 * 512 * 512 + 64
local PLACES = { 3, 3, 3, SIDE * SIDE + 9, SIDE * SIDE + 9, 5 } -- the last overlaps the first

-- Elements are -1, 0 or 1, so that every product is exact in half.
local function signs(class, ...)
  return class(...):copy(torch.CharTensor(...):random(-1, 1))
end

local function flat(m)
  if not m.input then
    m.parameters, m.input = signs(m.class, ROOM), signs(m.class, SIDE, SIDE)
  end
  return m.parameters
end

local function weight(m)
  return flat(m):narrow(1, m:pick(PLACES) + 1, SIDE * SIDE):view(SIDE, SIDE)
end

local function row(m)
  return weight(m)[m:pick({ 1, SIDE, m.draw(1, SIDE) })]
end

local WRITES = {
  function(m)
    flat(m):neg()
  end,
  function(m)
    row(m):zero()
  end,
  function(m)
    weight(m):select(2, SIDE):fill(m.turn % 3 - 1)
  end,
  function(m)
    local t = row(m)
    t:storage()[t:storageOffset() + m:pick({ 0, SIDE - 1 })] = m.turn % 3 - 1
  end,
  function(m)
    row(m):copy(signs(torch.DoubleTensor, SIDE))
  end,
  function(m)
    row(m):copy(signs(torch.HalfTensor, SIDE))
  end,
  function(m)
    api.reverse(row(m))
  end,
  function(m)
    weight(m):indexFill(1, torch.LongTensor({ m.turn }), 1)
  end,
  function(m)
    flat(m):storage():resize(ROOM + 1):resize(ROOM)
    m.address = nil -- the memory has moved
  end,
  function(m)
    if m.turn == 3 or m.address then
      m.address = m.address or api.keep(flat(m))
      api.reverse(flat(m), m.address)
    end
  end,
  function()
    local stream = 1 - cuda.get_stream()
    cuda.await(cuda.record(nil, cuda.get_stream()), nil, stream)
    cuda.set_stream(stream)
  end,
}

local function writeAndMultiply(m)
  for _ = 1, m.draw(0, 2) do
    m:pick(WRITES)(m)
  end
  local w, y = weight(m), m.outputs[1]
  if m:chance(0.5) then
    ops.linear(y, m.input, w)
  else
    ops.linear_grad_input(y, m.input, m.input, w)
  end
  m:observe(y:narrow(1, 1, 16))
end

-- A misaligned gradient is formed elsewhere, and copied or added home.
local function accumulate(m)
  local batch, outputs, inputs = 128, 1024, m:pick({ 1096, 1152 })
  if not m.wide then
    m.gradients = signs(m.class, outputs * 1152 + 200)
    m.wide, m.gradOutput = signs(m.class, batch, 1152), signs(m.class, batch, outputs)
  end
  local dweight = m.gradients:narrow(1, m:pick({ 2, 64, 71 }), outputs * inputs):view(outputs, -1)
  m:pick({ m.gradients, dweight, dweight[2], m.gradients:sub(1, 1) }):zero()
  ops.linear_grad_weight(dweight, m.wide:narrow(2, 1, inputs), m.gradOutput, nil, m:pick({ 1, -1 }))
  m:observe(dweight:narrow(1, m:pick({ 1, outputs - 3 }), 4))
end

require("spec.queue.programs").describe("Half", 2, 3, {
  length = 2,
  temporaries = true,
  { name = "a wide layer's gradient", run = accumulate },
})

require("spec.queue.programs").describe(
  "Half",
  2,
  6,
  { length = 4, { name = "a wide linear layer", run = writeAndMultiply } }
)

describe("a misaligned weight", function()
  local all, input = signs(torch.CudaHalfTensor, ROOM), signs(torch.CudaHalfTensor, SIDE, SIDE)
  local w = all:narrow(1, 4, SIDE * SIDE):view(SIDE, SIDE)

  local function copies()
    local before = gt.counts().copies
    local y = ops.linear(input.new(), input, w)
    local dx = ops.linear_grad_input(input.new(), input, input, w)
    local made = gt.counts().copies - before
    assert.is_true(y:equal(ops.linear(input.new(), input, w:clone())))
    assert.is_true(dx:equal(input * w:clone()))
    return made
  end

  it("is copied once, and again only after a write to it", function()
    assert.same({ 1, 0 }, { copies(), copies() })
    all[3], all[SIDE * SIDE + 4] = 1, 1
    assert.equal(0, copies())
    for _, write in ipairs({
      function()
        all[4] = 2
      end,
      function()
        all:sub(SIDE * SIDE + 3, -1):zero()
      end,
      function()
        w[2]:copy(torch.HalfTensor(SIDE):fill(1))
      end,
      function()
        api.reverse(w[3])
      end,
    }) do
      write()
      assert.same({ 1, 0 }, { copies(), copies() })
    end
  end)

  it("keeps a copy of its bias too", function()
    local bias = all:narrow(1, SIDE * SIDE + 4, SIDE)
    for _, made in ipairs({ 1, 0, 1 }) do
      copies()
      local before = gt.counts().copies
      local y = ops.linear(input.new(), input, w, made == 1 and bias:neg() or bias)
      assert.equal(made, gt.counts().copies - before)
      assert.is_true(y:equal(ops.linear(input.new(), input, w:clone(), bias:clone())))
    end
  end)

  it("is refused once its storage is cut short", function()
    copies()
    all:storage():resize(100)
    assert.error_matches(copies, "storage")
  end)
end)
