-- Cases for batch normalisation, softmax, the losses over classes and the optimisers' update.

local core = require("gtrun.core")
local plain = require("spec.cases.plain")

local list = {}

local function case(name, size, run)
  list[#list + 1] = {
    name = ("%s of %s"):format(name, table.concat(size, "x")),
    large = plain.count(size) > 20000,
    run = run,
  }
end

-- The indices of each channel's elements.
local function byChannel(size)
  local channels, inner = {}, plain.count(size, 3)
  for i = 1, plain.count(size) do
    local channel = (i - 1) // inner % size[2] + 1
    channels[channel] = channels[channel] or {}
    table.insert(channels[channel], i)
  end
  return channels
end

local function checkBatchNorm(c, size, training, affine)
  local vector, epsilon, momentum, scale = { size[2] }, 1e-3, 0.25, 0.5
  local kind = c.turn % 2 == 0 and c:wide() or nil
  local x, xs = c:input(size, { 3, 7 })
  local dy, dys = c:input(size)
  local mean, means = c:input(vector, { 4, 6, kind = kind })
  local variance, variances = c:input(vector, { 1, 2, kind = kind })
  local weight, weights, bias, biases, dweight, dweights, dbias, dbiases
  if affine then
    weight, weights = c:input(vector, { kind = kind })
    bias, biases = c:input(vector, { kind = kind })
    dweight, dweights = c:input(vector, { kind = kind })
    dbias, dbiases = c:input(vector, { kind = kind })
  end
  local ys, dxs = plain.new(size, 0), plain.new(size, 0)
  for channel, members in ipairs(byChannel(size)) do
    local function average(term)
      return plain.sum(members, term) / #members
    end
    local centre, spread = means[channel], variances[channel]
    -- stylua: ignore start
    if training then
      centre = average(function(i) return xs[i] end)
      spread = average(function(i) return (xs[i] - centre) ^ 2 end)
      means[channel] = (1 - momentum) * means[channel] + momentum * centre
      variances[channel] = (1 - momentum) * variances[channel] + momentum * spread * #members / (#members - 1)
    end
    local deviation, gain = math.sqrt(spread + epsilon), affine and weights[channel] or 1
    local function standard(i) return (xs[i] - centre) / deviation end
    local drift = average(function(i) return dys[i] end)
    local stretch = average(function(i) return dys[i] * standard(i) end)
    -- stylua: ignore end
    for _, i in ipairs(members) do
      ys[i] = standard(i) * gain + (affine and biases[channel] or 0)
      dxs[i] = (dys[i] - (training and drift + stretch * standard(i) or 0)) * gain / deviation
    end
    if affine then
      dweights[channel] = dweights[channel] + scale * stretch * #members
      dbiases[channel] = dbiases[channel] + scale * drift * #members
    end
  end
  local y, dx, saved = c:result(size), c:result(size), c:empty(c:wide())
  core.nn.batch_norm(y, saved, x, weight, bias, mean, variance, training, epsilon, momentum)
  core.nn.batch_norm_grad(dx, saved, x, dy, weight, dweight, dbias, training, scale)
  c:expect(ys, y)
  c:expect(dxs, dx)
  c:expect(means, mean)
  c:expect(variances, variance)
  if affine then
    c:expect(dweights, dweight)
    c:expect(dbiases, dbias)
  end
end

for _, row in ipairs({
  { { 9, 5 }, true, true },
  { { 3, 8, 5, 4 }, true, true },
  { { 3, 13, 3, 5 }, false, true },
  { { 4, 1, 7 }, true, false },
  { { 2, 3, 2, 3, 4 }, true, true },
  { { 6, 24, 27, 27 }, true, true },
}) do
  local name = ("batch norm (%s%s)"):format(
    row[2] and "training" or "evaluating",
    row[3] and ", affine" or ""
  )
  case(name, row[1], function(c)
    checkBatchNorm(c, table.unpack(row))
  end)
  list[#list].rows, list[#list].planned = { "NORMALIZE", "NORMALIZE_GRAD" }, true
end

local function logSoftmax(array, dim)
  local out = { size = array.size }
  plain.lines(array, dim, function(line, _, first, step)
    local total = math.log(plain.sum(line, function(x)
      return math.exp(x)
    end))
    for i, x in ipairs(line) do
      out[first + (i - 1) * step] = x - total
    end
  end)
  return out
end

local function checkSoftmax(c, size, logarithm)
  local dim = #size % 2 == 0 and 2 or 1
  local x, xs = c:input(size, { 95, 100 }) -- exp overflows a float here
  local dy, dys = c:input(size)
  local logs = logSoftmax(xs, dim)
  local y = core.nn.softmax(c:result(size), x, logarithm)
  local expected = plain.new(size, function(i)
    return logarithm and logs[i] or math.exp(logs[i])
  end)
  c:expect(expected, y)
  local ys, dxs = c:read(y), { size = size }
  plain.lines(dys, dim, function(line, _, first, step)
    local total = plain.sum(line, function(gradient, i)
      return gradient * (logarithm and 1 or ys[first + (i - 1) * step])
    end)
    for i, gradient in ipairs(line) do
      local at = first + (i - 1) * step
      dxs[at] = logarithm and gradient - math.exp(ys[at]) * total or ys[at] * (gradient - total)
    end
  end)
  c:expect(dxs, core.nn.softmax_grad(c:result(size), dy, y, logarithm))
end

for _, size in ipairs({ { 7 }, { 37, 10 }, { 3, 1 }, { 5, 3, 4 }, { 2, 5, 3, 7 }, { 5, 5003 } }) do
  case("softmax and its logarithm", size, function(c)
    checkSoftmax(c, size, false)
    checkSoftmax(c, size, true)
  end)
end

local function checkLoss(c, row)
  local size, ignored, scale = row[1], row.ignored or -100, 1.5
  local classes = size[#size]
  local x, xs = c:input(size, { -5, 0 })
  local labels, picked = c:input({ #xs // classes }, {
    1,
    classes,
    step = 1,
    kind = row.labels or c.target.kind,
    cuda = c.target.cuda and not row.host,
  })
  local weight, weights = nil, plain.new({ classes }, 1)
  if row.weighted then
    weight, weights = c:input({ classes }, { 0.5, 2 })
  end
  local logs, loss, total = row.logits and logSoftmax(xs, #size) or xs, 0, 0
  for sample, label in ipairs(picked) do
    local share = label == ignored and 0 or weights[label]
    loss, total = loss - share * logs[(sample - 1) * classes + label], total + share
  end
  local divisor = row.summed and 1 or total
  local dxs = plain.new(size, function(i)
    local label = picked[(i - 1) // classes + 1]
    local slope = (row.logits and math.exp(logs[i]) or 0)
      - ((i - 1) % classes + 1 == label and 1 or 0)
    return label == ignored and 0 or scale * weights[label] * slope / divisor
  end)
  local saved, logits = c:empty(c:wide()), row.logits or false
  local got = core.nn.class_loss(saved, x, labels, weight, logits, not row.summed, ignored)
  c:expect(loss / divisor, got, math.min(c.target.tolerance, 2e-5))
  local dx = c:result(size)
  core.nn.class_loss_grad(dx, saved, x, labels, weight, logits, not row.summed, ignored, scale)
  c:expect(dxs, dx)
end

for _, row in ipairs({
  { { 9, 5 }, labels = "Long" },
  { { 7 }, logits = true },
  { { 37, 10 }, logits = true, weighted = true, ignored = 3, labels = "Long", host = true },
  { { 37, 10 }, weighted = true, summed = true, ignored = 2, labels = "Byte" },
  { { 33, 1003 }, logits = true, summed = true, labels = "Float" },
  { { 9, 1003 }, weighted = true, labels = "Long" },
  { { 9, 1003 }, logits = true, weighted = true, labels = "Long" },
  { { 5003, 5 }, logits = true, summed = true, labels = "Int" },
}) do
  case(row.logits and "cross-entropy" or "negative log-likelihood", row[1], function(c)
    checkLoss(c, row)
  end)
end

local SGD, ADAM, RMSPROP = 0, 1, 2
local DECAY, MOMENTUM, NESTEROV = 1, 2, 4

-- One element's step, as the papers have it: gives the direction, the states and the gradient.
local function direction(row, g, first, second)
  if row.rule == ADAM then
    first, second = 0.9 * first + 0.1 * g, 0.75 * second + 0.25 * g * g
    return first / (math.sqrt(second) + 0.01), first, second, g
  elseif row.rule == RMSPROP then
    first = 0.9 * first + 0.1 * g * g
    return g / (math.sqrt(first) + 0.01), first, second, g
  elseif row.flags & MOMENTUM == 0 then
    return g, first, second, g
  end
  first = 0.9 * first + 0.5 * g
  local ahead = row.flags & NESTEROV ~= 0 and g + 0.9 * first
  return ahead or first, first, second, ahead or g
end

local SCALARS = {
  [SGD] = { 0.9, 0.5, 0, 0, 0 },
  [ADAM] = { 0.9, 0.75, 0.01, 0.1, 0.25 },
  [RMSPROP] = { 0.9, 0.1, 0.01, 0, 0 },
}

local function checkUpdate(c, row, size)
  local rate, decay, lossScale = 0.25, 0.125, row.lossScale or 1
  local state = { 0.5, 2, kind = c:wide() }
  local parameters, ps = c:input(size)
  local gradient, gs = c:input(size)
  local first, firsts = c:input(size, state)
  local second, seconds = c:input(size, state)
  local master, rates, ownRates, decays, ownDecays
  if c.target.kind ~= c:wide() then
    -- Every other element has been overwritten by the script, and must be reloaded.
    local held = plain.new(size, function(i)
      ps[i] = plain.stored("Float", ps[i] * (i % 2 == 0 and 1 + 2 ^ -13 or 1))
      return i % 2 == 0 and ps[i] or 50
    end)
    master = c:tensor(held, state)
  end
  if row.own then
    rates, ownRates = c:input(size, state)
    decays, ownDecays = c:input(size, state)
  end
  for i, p in ipairs(ps) do
    local pull = row.flags & DECAY ~= 0 and decay * (row.own and ownDecays[i] or 1) * p or 0
    local step, g
    step, firsts[i], seconds[i], g = direction(row, gs[i] / lossScale + pull, firsts[i], seconds[i])
    ps[i], gs[i] = p - rate * (row.own and ownRates[i] or 1) * step, g * lossScale
  end
  local k = SCALARS[row.rule]
  -- stylua: ignore
  core.nn.update(parameters, gradient, master,
    (row.rule ~= SGD or row.flags & MOMENTUM ~= 0) and first or nil,
    row.rule == ADAM and second or nil, rates, decays, row.rule, row.flags,
    rate, decay, k[1], k[2], k[3], k[4], k[5], lossScale)
  local tight = math.min(c.target.tolerance, 2e-6)
  c:expect(ps, parameters)
  c:expect(gs, gradient)
  c:expect(firsts, first, tight)
  c:expect(seconds, second, tight)
  if master then
    c:expect(ps, master, tight)
  end
end

for _, row in ipairs({
  { "plain sgd", rule = SGD, flags = 0 },
  { "sgd with momentum and decay", rule = SGD, flags = DECAY | MOMENTUM, own = true },
  { "Nesterov's sgd", rule = SGD, flags = MOMENTUM | NESTEROV, lossScale = 8 },
  { "adam", rule = ADAM, flags = DECAY, lossScale = 4 },
  { "rmsprop", rule = RMSPROP, flags = 0 },
  { "sgd with momentum", rule = SGD, flags = MOMENTUM, size = { 100003 } },
}) do
  local size = row.size or { 263 }
  case(row[1], size, function(c)
    checkUpdate(c, row, size)
  end)
end

return list
