-- The steps that random programs are made of. Each takes a machine (spec/queue/machine.lua).

local api = require("spec.api")
local core = require("gtrun.core")
local support = require("spec.support")

local cuda, ops = core.cuda, core.nn

local steps = { length = 24 } -- of a turn

local function step(name, weight, run)
  for _ = 1, weight do
    steps[#steps + 1] = { name = name, run = run }
  end
end

local function sizeOf(t)
  return t:size():totable()
end

-- cuDNN may take a route, such as Winograd's, that is not exact even on whole numbers.
local function exact(t)
  return support.onGpu and t:round() or t
end

step("a chain in place", 4, function(m)
  m:tidy()
  local t = m:any()
  local other = m:partner(t)
  for _ = 1, m.draw(1, 3) do
    local form = m.draw(1, 4)
    if form == 1 then
      t:add(m:scalar())
    elseif form == 2 then
      t:mul(m:scalar())
    else
      t:add(form == 3 and m:scalar() or 1, other)
    end
  end
  m:wrote(t, true)
end)

step("a product of elements", 2, function(m)
  m:tidy()
  local a = m:any()
  m:wrote(torch.cmul(m:result(sizeOf(a)), a, m:partner(a)), true)
end)

step("a residual sum", 2, function(m)
  m:tidy()
  local a = m:any()
  local branch = torch.neg(m:result(sizeOf(a)), a)
  local shortcut = torch.abs(m:result(sizeOf(a)), m:partner(a))
  m:any():clamp(-3, 3)
  m:wrote(ops.relu(branch, branch:add(shortcut)), true)
end)

-- Whatever comes between the two may change what the signs of src/queue/signs.h stand for.
step("a rectified sum, and the gradient of an earlier one", 2, function(m)
  m:tidy()
  local earlier = m.rectified
  if earlier then
    local gradient = m:partner(earlier)
    local result = m:pick({ gradient, earlier, m:result(sizeOf(gradient)) })
    m:wrote(ops.threshold_grad(result, gradient, earlier, m:chance(0.9) and 0 or 1))
  end
  local a = m:any()
  local half = torch.fmod(m.class(), a, 3) -- so that the sum is small, and is not tidied
  local sum = m:wrote(half:add(torch.fmod(m.class(), m:partner(a), 3)))
  m.rectified = m:pick({ sum, m:wrote(ops.relu(m:pick({ sum, m.class() }), sum)) })
end)

step("a bias by channel", 1, function(m)
  m:tidy()
  local t = m:tensor({ m.batch, 8, 4, 4 })
  m:wrote(t:add(m:span(8):view(1, 8, 1, 1):expandAs(t)), true)
end)

step("a maximum", 2, function(m)
  local t = m:any()
  m:wrote(t:cmax(m:partner(t)))
end)

step("a copy", 3, function(m)
  local t = m:any()
  m:wrote(m:result(m:chance(0.8) and sizeOf(t) or { t:nElement() }):copy(t))
end)

step("a fill", 3, function(m)
  local t = m:any()
  m:wrote(m:chance(0.7) and t:zero() or t:fill(m:scalar()))
end)

step("many small zeros", 1, function(m)
  local t = m:span(m.unit * 8)
  for i = 0, 11 do
    t:narrow(1, i * 19 + 1, m.draw(1, 19)):zero()
  end
end)

step("a random mask", 1, function(m)
  local t = m:any()
  local mask = m:result(sizeOf(t))
  if m.cuda then
    mask:bernoulli(0.5)
  else -- from the same stream
    mask:copy(m.drawing(mask:size()):bernoulli(0.5))
  end
  m:wrote(mask)
  m:wrote(t:cmul(mask))
end)

step("a trip through another type, device or the host", 2, function(m)
  local t = m:any()
  local away = m:pick({ "host", "type", "device" })
  cuda.set_device(away == "device" and support.deviceCount or 1)
  local class = away == "device" and m.class
    or (away == "host" or not m.cuda) and torch.DoubleTensor
    or torch.CudaDoubleTensor
  local held = class(t:size()):copy(t):neg()
  cuda.set_device(1)
  m:wrote(m:result(sizeOf(t)):copy(held))
end)

local CONVOLUTIONS = { { 8, 3, 3, 3 }, { 8, 8, 3, 3 }, { 3, 8, 1, 1 }, { 8, 8, 1, 1 } }

local function convolution(m)
  m:tidy()
  local size = m:pick(CONVOLUTIONS)
  local window = { size[3], size[4], 1, 1, size[3] // 2, size[4] // 2, 1, 1, 1 }
  return size, { m.batch, size[2], 4, 4 }, { m.batch, size[1], 4, 4 }, window
end

step("a convolution", 6, function(m)
  local size, input, output, window = convolution(m)
  local weight, bias = m:layer(size)
  local x = m:tensor(input)
  local y =
    ops.conv(m:result(output), x, weight, m:chance(0.7) and bias or nil, table.unpack(window))
  m:wrote(exact(m:chance(0.5) and ops.relu(y, y) or y), true)
end)

local function convolveBack(m, given)
  local size, input, output, window = convolution(m)
  local weight, _, dweight, dbias = m:layer(size)
  local x, dy = m:tensor(input), given and given(output) or m:tensor(output)
  if m:chance(0.5) then
    m.gradients:zero()
  end
  ops.conv_grad_weight(dweight, x, dy, dbias, m:pick({ 1, 1, -1 }), table.unpack(window))
  table.insert(m.large, exact(dweight))
  table.insert(m.large, dbias)
  m:wrote(exact(ops.conv_grad_input(m:result(input), x, dy, weight, table.unpack(window))), true)
end

step("a convolution's gradients", 2, convolveBack)

step("pooling and its gradient, into a convolution's", 2, function(m)
  convolveBack(m, function(size)
    local x, pooled = m:tensor(size), { size[1], size[2], 2, 2 }
    local choice = m.cuda and torch.CudaByteTensor() or torch.ByteTensor()
    local y = m:wrote(ops.pool(m:result(pooled), choice, x, 2, 2, 2, 2, 0, 0, 1, 1, 0))
    local dx = ops.pool_grad(
      m:result(size),
      x,
      m:partner(y):reshape(y:size()),
      choice,
      2,
      2,
      2,
      2,
      0,
      0,
      1,
      1,
      0
    )
    return m:wrote(m:chance(0.5) and ops.threshold_grad(dx, dx, x, 0) or dx)
  end)
end)

step("a linear layer", 3, function(m)
  m:tidy()
  local weight, bias, dweight, dbias = m:layer({ 16, 32 })
  local x = m:tensor({ m.batch * 4, 32 })
  if m:chance(0.5) then
    return m:wrote(ops.linear(m:result({ m.batch * 4, 16 }), x, weight, bias), true)
  end
  if m:chance(0.6) then
    m:pick({ dweight, m.gradients }):zero()
  end
  ops.linear_grad_weight(dweight, x, m:tensor({ m.batch * 4, 16 }), dbias, m:scalar())
  table.insert(m.large, dweight)
  table.insert(m.large, dbias)
end)

step("a product added to zeros", 1, function(m)
  m:tidy()
  local a, b = m:tensor({ m.batch * 4, 32 }), m:layer({ 32, 16 })
  m:wrote(m:result({ m.batch * 4, 16 }):zero():addmm(a, b), true)
end)

step("batch normalisation", 2, function(m)
  m:tidy()
  local size = { m.batch, 8, 4, 4 }
  local x, weight, bias = m:tensor(size), m:layer({ 8 })
  local saved = m.class():type((m.class.__typename:gsub("Half", m.cuda and "" or "Float")))
  if m:chance(0.5) then -- exact, with a variance of 1
    local y, variance = m:result(size), m.class(8):fill(1)
    return m:wrote(
      ops.batch_norm(y, saved, x, weight, bias, weight:clone(), variance, false, 0, 0),
      true
    )
  end
  local y, dx, dweight = m.class(), m.class(), m.class(8):zero()
  ops.batch_norm(y, saved, x:neg(), weight, bias, nil, nil, true, 1, 0)
  ops.batch_norm_grad(dx, saved, x, m:tensor(size):abs(), weight, dweight, nil, true, 1)
  m:observe(dx:add(y), true)
  m:observe(dweight, true)
end)

step("an update", 1, function(m)
  m:tidy()
  m.parameters:add(m:scalar(), m.gradients):fmod(5)
end)

step("weights written by hand", 2, function(m)
  local weight, bias = m:layer(m:pick(CONVOLUTIONS))
  weight[{ 2, 3, 1, 1 }] = m:scalar()
  m:pick({ weight[1], bias, weight:select(2, 2) }):fill(m:scalar())
  m.parameters:storage()[m.draw(1, 200)] = m:scalar()
end)

step("one element", 3, function(m)
  local t, index = m:any(), {}
  for d = 1, t:dim() do
    index[d] = m.draw(1, t:size(d))
  end
  local form = m.draw(1, 4)
  if form == 1 then
    t[index] = m:scalar()
  elseif form == 2 then
    t:storage()[t:storageOffset()] = m:scalar()
  else
    m:observe(form == 3 and t[index] or t:storage()[m.draw(t:storageOffset(), t:storage():size())])
  end
end)

step("a host read", 2, function(m)
  local t = m:any()
  m:observe(m:chance(0.3) and m.class(t:storage()) or t)
end)

step("a reduction", 2, function(m)
  m:tidy()
  local t = m:any()
  m:observe(m:chance(0.5) and t:sum() or t:dot(m:partner(t)))
end)

step("maxima along a dimension, and an index", 1, function(m)
  local t = m:any()
  local dim = m.draw(1, t:dim())
  local values, indices = t:max(dim)
  m:wrote(values)
  m:wrote(m:partner(t):reshape(t:size()):gather(dim, indices))
end)

step("a sum along a dimension", 2, function(m)
  m:tidy()
  local t = m:any()
  t = t:dim() == 4 and t:isContiguous() and m:chance(0.4) and t:view(t:size(1), t:size(2), -1) or t
  local dim, size = m.draw(1, t:dim()), sizeOf(t)
  size[dim] = 1
  m:wrote(m:result(size):sum(t, dim), true)
end)

step("channels moved to the back and to the front", 2, function(m)
  local t = m:tensor({ m.batch, 8, 4, 4 })
  local last = m:wrote(m:result({ m.batch, 4, 4, 8 }):copy(t:permute(1, 3, 4, 2)))
  if m:chance(0.7) then
    m:wrote(m:result(sizeOf(t)):neg(last:permute(1, 4, 2, 3)))
  end
end)

step("slices copied by index", 1, function(m)
  local t = m:tensor({ m.batch, 8, 4, 4 })
  local index = torch.LongTensor({ m.turn % 4 + 1, 8, 5 })
  m:wrote(t:indexCopy(2, index, m:tensor({ m.batch, 3, 4, 4 })))
end)

step("a storage that moves", 1, function(m)
  local arena = m.arenas[m.draw(1, 2)]
  arena:storage():resize(arena:size(1) + m.draw(1, 99)):resize(arena:size(1))
end)

step("a storage that is cut short", 1, function(m)
  local t = m:any():clone()
  local count = m.draw(1, t:nElement())
  m:wrote(m.class(t:storage():resize(count)))
end)

step("a raw pointer", 2, function(m)
  local t = m:any():contiguous()
  api.reverse(t)
  m:wrote(t)
end)

step("a pointer that is kept", 1, function(m)
  if m:chance(0.3) then
    m:tidy()
    m.address = m.address or api.keep(m.arenas[3])
    api.reverse(m.arenas[3], m.address)
  end
end)

local function moveTo(stream)
  cuda.await(cuda.record(nil, cuda.get_stream()), nil, stream)
  cuda.set_stream(stream)
end

step("two streams side by side", 1, function(m)
  if m:chance(0.5) then
    local here, there = cuda.get_stream(), 1 - cuda.get_stream()
    moveTo(there)
    m.arenas[1]:neg():abs()
    cuda.set_stream(here)
    m.arenas[2]:abs():neg()
    moveTo(there)
  end
end)

step("a launch", 1, function(m)
  if m:chance(0.2) then
    collectgarbage("step")
  end
  core.flush()
end)

return steps
