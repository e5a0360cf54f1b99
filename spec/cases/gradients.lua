-- The gradient of every differentiable call, against central differences in double precision. A case
-- is the shapes of its operands a, b, c and d, and the text of a function's body or of its result.
--
-- Elements are distinct odd multiples of 1/32, so every type holds them and none lies on a kink.
-- A shape that starts with + has positive ones, with ~ ones below 1 in size, and with ! it is a matrix
-- whose diagonal dominates. `index` and `mask` make constants on the operands' device.

local assert = require("luassert")
local gt = require("gt")
local numeric = require("spec.grad.numeric")
local plain = require("spec.cases.plain")

local cases = {}

-- A gradient passes through several ops, each of which rounds.
local TOLERANCES = { Double = 1e-6, Float = 1e-4, Half = 2e-2, BFloat16 = 1e-1 }

local function operandsOf(shapes, seed)
  local draw, used, operands = plain.generator(seed), {}, {}
  for mark, shape in shapes:gmatch("([+~!]?)([%dx]+)") do
    local size, reach = {}, (mark == "~" or mark == "!") and 14 or 32
    for length in shape:gmatch("%d+") do
      size[#size + 1] = tonumber(length)
    end
    local values = plain.new(size, function()
      local odd
      for _ = 1, 200 do
        odd = 2 * draw(mark == "+" and 4 or -reach, reach - 1) + 1
        if not used[odd] and math.abs(odd) > 3 then
          break
        end
      end
      used[odd] = true
      return odd / 32
    end)
    for i = 1, mark == "!" and math.min(size[1], size[2]) or 0 do
      values[(i - 1) * size[2] + i] = 2 + i
    end
    operands[#operands + 1] = values
  end
  return operands
end

local function compile(text)
  local source = [[
    local gt, a, b, c, d = ...
    local function constant(kind, values)
      local onGpu = a:getDevice() > 0
      return torch[kind .. "Tensor"](values):type("torch." .. (onGpu and "Cuda" or "") .. kind .. "Tensor")
    end
    local function index(values) return constant("Long", values) end
    local function mask(values) return constant("Byte", values) end
  ]] .. (text:find("return ") and text or "return " .. text)
  local chunk = assert(load(source, "=" .. text))
  return function(operands)
    return (chunk(gt, table.unpack(operands)))
  end
end

local function doubles(operands)
  local tensors = {}
  for i, values in ipairs(operands) do
    tensors[i] = torch.DoubleTensor({ table.unpack(values) }):view(torch.LongStorage(values.size))
  end
  return tensors
end

-- options.once: it has no second derivative. options.differs: plain tensors give another result.
local function check(shapes, text, options)
  options = options or {}
  local f, operands = compile(text), operandsOf(shapes, #cases + 1)
  local function loss(values)
    return numeric.weighted(f(values))
  end
  local first, second
  local function run(fixture)
    if not fixture.first then
      return
    end
    local target, inputs = fixture.target, {}
    local tolerance = TOLERANCES[target.kind]
    for i, values in ipairs(operands) do
      inputs[i] = fixture:tensor(values)
    end
    if not first then
      local ok, expected = pcall(f, doubles(operands))
      if ok and not options.differs then -- a traced call means what it does in Torch7
        assert.all_close(expected, gt.trace(f)(doubles(operands)), 1e-12)
      end
      first = numeric.ofLoss(loss, doubles(operands))
    end
    local turn
    local gradient = gt.grad(function(values)
      return turn == 5 and loss(values) + 1 or loss(values)
    end)
    for call = 1, target.kind == "Float" and 5 or 1 do
      turn = call -- later calls release early and follow a trail, which the last one leaves
      for i, actual in ipairs((gradient(inputs))) do
        assert.equal(target.type, actual:type())
        assert.all_close(first[i], actual, tolerance)
      end
    end
    if not options.once and target.kind == (target.cuda and "Float" or "Double") then
      second = second or numeric.ofSlope(loss, doubles(operands))
      for i, actual in ipairs((gt.grad(numeric.slopeOf(loss))(inputs))) do
        assert.all_close(second[i], actual, 10 * tolerance)
      end
    end
  end
  local name = ("the gradient of %s for %s"):format(text:gsub("%s+", " "), shapes)
  cases[#cases + 1] = { name = name, run = run, planned = options.planned }
end

local PLANNED, DIFFERS = { planned = true }, { differs = true }

-- stylua: ignore start

-- Element by element.
local ANY = "abs neg exp sin cos atan sinh cosh tanh sigmoid frac sign floor ceil round trunc"
for name in ANY:gmatch("%w+") do
  check("2x3", ("torch.%s(a)"):format(name))
end
for name in ("cinv sqrt rsqrt log log1p"):gmatch("%w+") do check("+2x3", ("torch.%s(a)"):format(name)) end
for name in ("tan asin acos"):gmatch("%w+") do check("~2x3", ("torch.%s(a)"):format(name)) end
for name in ("add csub mul div fmod mod remainder cmax cmin"):gmatch("%w+") do
  check("2x3", ("torch.%s(a, 0.75)"):format(name))
end
for name in ("add csub cmul cmax cmin atan2"):gmatch("%w+") do
  check("2x3 3", ("torch.%s(a, b)"):format(name))
end
for name in ("cdiv clshift crshift"):gmatch("%w+") do check("2x3 +2x1", ("torch.%s(a, b)"):format(name)) end
check("2x3 +3", "torch.cfmod(a, b + 0.01) + torch.cremainder(a, b + 0.01) + torch.cmod(a, b + 0.01)")
check("2x3", "torch.lshift(a, 2) + torch.rshift(a, 1)")
check("+2x3 3", "torch.cpow(a, b)")
check("2x3", "torch.pow(a, 2) + torch.pow(a, 3) + torch.pow(a, 1) + torch.pow(a, 0) + torch.pow(1.5, a)")
check("+2x3", "torch.pow(a, -0.5)")
check("2x3", "torch.clamp(a, -1, 0.5)")
check("2x3 3", "torch.add(a, 0.5, b) + torch.csub(a, 2, b)")
check("2x3 3 +2x1", "torch.addcmul(a, 0.5, b, c) + torch.addcdiv(a, b, c)")
check("2x3 3", "torch.lerp(a, b, 0.25)")
check("3x1 1x3", "a + b", DIFFERS)
check("2x1x3 4x1 1", "torch.cmul(a, b) - c")
check("2x3x2x2 3x1x1 2x3x1x1", "torch.cmul(a, b):add(c)")
check("2x3 2x3", "torch.cmul(a, a:gt(b):typeAs(a))")
check("2x3 +2x3", "-a / 2 + 1 / b - a % 0.75 + a / b + b ^ 1.5 + 2 ^ a + (3 - a)")

-- A reduction's result stands where a number would.
check("2x3 +2", "a * b:sum() + a / b:mean() - b:max()")
check("2x3 2 2x3", "a:clone():add(b:sum(), c):mul(b[1]):csub(b[2], a)")
check("+2x3 +2", "torch.pow(a, b[1]) + torch.pow(b[2], a)")
check("2x3 +1", "torch.clamp(a, -b[1], b[1])")
check("2x3 2x3 1", "torch.lerp(a, b, c[1]):addcmul(c[1], a, b)")
check("2x3 2", "a.new(2, 3):fill(b:sum()):cmul(a)")
check("3", "return (1 - a[1]) ^ 2 + 3 * (a[2] - a[3] ^ 2) ^ 2")
check("2x2",
  "a[{ 1, 2 }] * a[2][1] * a:select(2, 1):select(1, 1) * a:narrow(1, 2, 1):narrow(2, 2, 1):squeeze()")

-- Reductions.
for name in ("sum mean prod max min var std norm trace"):gmatch("%w+") do
  check("3x3", ("torch.%s(a)"):format(name))
end
for name in ("sum mean prod max min var std cumsum cumprod median mode sort"):gmatch("%w+") do
  check("2x3x2", ("torch.%s(a, 2)"):format(name))
end
check("5", "a:clone():indexFill(1, index({ 2 }), 0):cumprod()")
check("2x3", "a:var(1, true) + a:std(1, true) + a:var(true)")
for _, p in ipairs({ "1", "3", "0.5", "math.huge" }) do
  check("2x3", ("a:norm(%s, 2) * a:norm(%s)"):format(p, p))
end
check("2x3 2x3", "a:dist(b) + a:dist(b, 3) + a:dot(b)")
check("3x4", "torch.renorm(a, 2, 1, 2.1)")
check("2x5", "torch.cat({ (a:topk(2, 2, true)), (a:kthvalue(2)), (a:sort(true)) }, 2)")
check("2x4", [[local values, places = a.new(), index({ 0 }) torch.max(values, places, a, 2)
  return values + a:gather(2, places)]])

-- Products.
check("2x3 3x4", "a * b", PLANNED)
check("3x2 4x3", "torch.mm(a:t(), b:t())", PLANNED)
check("2x3 3", "a * b + torch.ger(b, b):sum() + b * b", PLANNED)
check("2x2x3 2x3x2", "torch.bmm(a, b) + torch.bmm(b:transpose(2, 3), a:transpose(2, 3))", PLANNED)
check("2x2 2x3 3x2", "torch.addmm(0.5, a, 2, b, c):addmm(b, c):addmm(2, 0.5, b, c)", PLANNED)
check("2 2x3 3x2", "torch.addmm(a, b, c)", PLANNED)
check("2 2x3 3", "torch.addmv(a, b, c) + torch.addr(b, 2, a, c):sum(2):view(2)", PLANNED)
check("2x2x2 2x2x3 2x3x2", "torch.baddbmm(a, b, c) + torch.addbmm(a[1], b, c)", PLANNED)
check("2x3 2x3", "torch.cross(a, b)")
check("3x4 2x2", "torch.conv2(a, b):sum() * torch.xcorr2(a, b, 'F')")
check("2x3x3 2x2x2x2", "torch.xcorr2(a, b) + torch.conv2(a, b[1])")
check("2x2x3 2x1x2", "torch.conv3(a, b, 'F'):mul(torch.xcorr3(a, b):sum())")

-- Views.
check("2x3x2", "a:transpose(1, 3):contiguous():view(4, 3):t()")
check("2x3x2", "torch.cmul(a:permute(3, 1, 2)[2], a:select(3, 1))")
check("3x4", "torch.cmul(a[{ { 1, 2 }, { 2, 3 } }], a:sub(2, 3, 1, 2))")
check("2x5", "a:unfold(2, 3, 1):clone():pow(2)")
check("2x1", "a:expand(2, 3):repeatTensor(2, 1):pow(2)")
check("2x3 3", "a:mean():expandAs(a) + b:expand(2, 3):clone():cmul(a)")
check("4x2", "local parts = a:split(1) return torch.cmul(parts[1], parts[4]) + a:chunk(2)[2]")
check("2x3", "a:t():reshape(2, 3):cmul(a.new():set(a))")
check("2x3", "a:clone():resize(3, 2):pow(2)")
check("2x3", "torch.pow(a:double(), 2):typeAs(a)")

-- By index and by mask.
check("3x2", "a:index(1, index({ 3, 1, 3 })):pow(2)")
check("2x3", "a:gather(2, index({ { 1, 1 }, { 3, 2 } })):pow(2)")
check("3x2 3x2", "a:clone():indexAdd(1, index({ 2, 2, 1 }), b):pow(2)")
check("3x2 2x2", "a:clone():indexCopy(1, index({ 3, 1 }), b):pow(2)")
check("3x2 1", "a:clone():indexFill(2, index({ 2 }), b[1]):pow(2)")
check("2x3 2x2",
  "a:clone():scatter(2, index({ { 1, 3 }, { 2, 1 } }), b):scatter(2, index({ { 2 }, { 3 } }), 1):pow(2)")
check("2x3 1", "a:clone():maskedFill(mask({ 1, 0, 1 }), 2):maskedFill(a:gt(1), b[1]):pow(2)")
check("2x3", "a[a:gt(0)]:pow(2)")
check("2x3 4", "a:clone():maskedCopy(mask({ { 1, 0, 1 }, { 0, 1, 0 } }), b):pow(2)")
check("2x3 2x1", "torch.cat({ a, b, a }):pow(2)")
check("2 2", "torch.cat(a, b, 2):cat(b):pow(2)")
check("1x2x2x2 1x1x2x2", "torch.cat(a, b, 2):pow(2)")
check("3x4 2", "(a:diag(1) + a:diag(-1):sum()):cmul(b:diag(1):sum(2):view(3))")
check("3x3", "torch.cmul(a:tril(), a:triu(-1))")

-- In place, and into results.
check("2x3 3x2 2", "torch.mm(a, b):add(c):tanh()", PLANNED)
check("2x3 2x3", "local y = a:clone() y:cmul(y):cmul(b):sigmoid():cdiv(y + 1) return y")
check("2x3", "local y = torch.exp(a) local z = torch.cmul(y, a) y:zero() return z + y")
check("2x3 3",
  "local y = a:clone() local row = y[1] row:cmul(b):exp() y:t()[2]:mul(2) return torch.cmul(y, row)")
check("2x3 3", [[local y = a.new(2, 3):zero() y[1] = b y[{ 2, 2 }] = a:sum() y[{ {}, 1 }]:add(a[{ {}, 3 }])
  return y:pow(2)]])
check("2x3", "local y = a:clone() y[y:lt(0)] = 0 y[1][2] = 5 return y:pow(2)")
check("4", "local y = a:clone() y:narrow(1, 1, 3):cmul(y:narrow(1, 2, 3)) return y")
check("2x3 2x3",
  "local y = a.new() torch.cmul(y, a, b) y:sum(y:clone():exp(), 1) return y:add(y, a[1]):pow(2)")
check("2x3", [[local y, noise = 0, a.new(2, 3) for i = 1, 3 do y = y + torch.cmul(a, noise:fill(i)):sin() end
  return y]])
check("2x3", "local y = a:clone() y:cat(y, a, 1) return y:pow(2)")

-- Linear algebra.
check("!3x3", "torch.inverse(a)")
check("3x2 !3x3", "torch.gesv(a, b)")
check("3x2 !3x3", "torch.trtrs(a, b) + torch.trtrs(a, b, 'L', 'T', 'U')")
check("4x2 !4x3", "torch.gels(a, b)")
check("2x2 !2x3", "torch.gels(a, b)")
check("!3x3", "torch.potrf(a) + torch.potrf(a, 'L')")
check("3x2 !3x3", "torch.potrs(a, b) + torch.potrs(a, b, 'L'):add(torch.potri(b):sum())")
check("!3x3", [[local values, vectors = torch.symeig(a, 'V', 'L')
  return vectors:clone():pow(2) + values + torch.symeig(a)]])
for _, shape in ipairs({ "!3x2", "!2x3" }) do
  check(shape, "local u, s, v = torch.svd(a) return u * torch.diag(torch.log(s)) * v:t() + s:sum()")
  check(shape, "local q, r = torch.qr(a) return q * torch.cmul(r, r) + q:sum()")
end

-- gt's functions.
for _, shapes in ipairs({ "3 3", "3 2x3x2", "2x2x3 3", "2x2x3 3x2", "2x1x2x3 2x3x2" }) do
  check(shapes, "gt.matmul(a, b)", PLANNED)
end
check("2x2x3 2x2x3", "gt.einsum('bik,bjk->bji', a, b)", PLANNED)
check("3x3 2x3 2", "gt.einsum('ii,...i,j->j...', a, b, c)", PLANNED)
check("2x3 3", "gt.where(a:gt(0), torch.exp(a), b) + gt.where(b:lt(0), 1, a)")
check("2x3 2x3", "gt.stack({ a, b, a }, -2):cmul(gt.unsqueeze(b, 2))")
check("2x3", "gt.stack({ a:sum(), a:max() }):pow(2)")
check("2x3x2", "gt.softmax(a) + gt.logSoftmax(a, 2) + gt.logsumexp(a, -3) + gt.logsumexp(a)")
for name in ("relu leakyRelu gelu silu softplus"):gmatch("%w+") do check("2x3", ("gt.%s(a)"):format(name)) end
check("2x3", "gt.gelu(a, true)")
check("2x2x3 2x3 2", "gt.linear(a, b, c):pow(2)", PLANNED)
check("2x2x3x3 2x2x2x2 2", "gt.conv2d(a, b, c, { padding = 1, stride = { 2, 1 } }):mul(0.25):pow(2)", PLANNED)
check("2x4x3 2x1x2x2", "gt.conv2d(a, b, nil, { groups = 2, dilation = { 2, 1 } }):pow(2)", PLANNED)
check("1x2x5 2x2x2 2", "gt.conv1d(a, b, c, { stride = 2, padding = 1 }):pow(2)", PLANNED)
check("1x2x2x2 2x3x2x2 3", "gt.convTranspose2d(a, b, c, { stride = 2, outputPadding = 1 }):pow(2)", PLANNED)
check("1x2x4x4", "gt.maxPool2d(a, 3, { stride = 2, padding = 1, ceil = true }):pow(2)")
check("2x2x3", "gt.upsample2d(a, { 3, 2 }):pow(2)")
check("2x4x4", "gt.avgPool2d(a, 3, { stride = 2, padding = 1, countPadding = false }):pow(2)")
check("2x4 4 4", "gt.layerNorm(a, b, c) + gt.rmsNorm(a, b)")
check("2x4x2 4 4", "gt.groupNorm(a, 2, b, c)")
check("3x2x2 2 2", "gt.batchNorm(a, b, c)")
check("3x2 2 2 +2", "gt.batchNorm(a, b, nil, { mean = c, variance = d, training = false })")
check("3x4", "gt.crossEntropy(a, index({ 2, 4, 1 }))")
check("3x4 +4", "gt.crossEntropy(a, index({ 2, 3, 1 }), { smoothing = 0.25, ignore = 3, weights = b })")
check("2x2x3 +2x2x3", "gt.crossEntropy(a, b, { smoothing = 0.25, reduction = 'none' })")
check("1x3x2x8 ~1x3x1x8 1x3x1x8 3x3",
  "gt.attention(a, b, c, { causal = true, bias = d })", { once = true, planned = true })
check("2x3", "return gt.recompute(function(x) return torch.exp(x):cmul(x):tanh():pow(2) end)(a)")
check("2x3 3", [[
  local function forward(x, y) return torch.cmul(x, y:view(1, 3):expandAs(x)):sin() end
  return gt.withGradient(forward, function(g, _, x, y)
    local slope = torch.cmul(x, y):cos():cmul(g)
    return torch.cmul(slope, y), torch.cmul(slope, x)
  end)(a, b)]])

-- stylua: ignore end

return cases
