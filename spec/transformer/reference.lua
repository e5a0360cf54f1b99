-- The transformer's ops on DoubleTensors, written with plain tensor maths.

local reference = {}

-- Normal numbers that bfloat16 and half both hold exactly.
function reference.random(...)
  return torch.randn(...):clamp(-3.9, 3.9):mul(32):round():div(32)
end

function reference.normalise(x, columns, centred, epsilon)
  local rows = x:contiguous():view(-1, columns)
  rows = centred and rows - rows:mean(2):expandAs(rows) or rows
  local factors = torch.pow(rows, 2):mean(2):add(epsilon):rsqrt():expandAs(rows)
  return torch.cmul(rows, factors):viewAs(x), factors
end

function reference.softmax(rows)
  local raised = (rows - rows:max(2):expandAs(rows)):exp()
  return raised:cdiv(raised:sum(2):expandAs(rows))
end

-- What is added to a head's scores: the bias, and minus infinity for keys that are not seen.
local function offsets(o, sample, head, queries, keys)
  local ahead = torch.range(1, keys):view(1, keys):repeatTensor(queries, 1)
  ahead:csub(torch.range(1, queries):add(keys - queries):view(queries, 1):expandAs(ahead))
  local added = torch.zeros(queries, keys)
  if o.bias then
    local bias = o.bias[math.min(sample, o.bias:size(1))]
    added:copy(bias[math.min(head, bias:size(1))]:expandAs(added))
  end
  if o.mask then
    added:maskedFill(o.mask[sample]:eq(0):view(1, keys):expandAs(added), -math.huge)
  end
  if o.causal then
    added:maskedFill(ahead:gt(0), -math.huge)
  end
  return added:maskedFill(ahead:abs():ge(o.window or math.huge), -math.huge)
end

-- Of batch x positions x heads x features tensors, with the options of gt.nn.attending and perhaps
-- `kept`, dropout's factor for each score. With dy it also gives the gradients.
function reference.attend(q, k, v, o, dy)
  local heads, scale = q:size(3), o.scale or q:size(4) ^ -0.5
  local out = { y = q * 0, dq = q * 0, dk = k * 0, dv = v * 0 }
  out.dscores = o.bias and torch.zeros(q:size(1), heads, q:size(2), k:size(2))
  for sample = 1, q:size(1) do
    for head = 1, heads do
      local function of(tensor)
        return tensor[sample]:select(2, (head - 1) * tensor:size(3) // heads + 1)
      end
      local scores = offsets(o, sample, head, q:size(2), k:size(2)):addmm(scale, of(q), of(k):t())
      local weights = reference.softmax(scores)
      weights:maskedFill(weights:ne(weights), 0) -- a query that sees no key
      local kept = o.kept and o.kept[sample][head] or torch.ones(weights:size())
      of(out.y):copy(torch.cmul(weights, kept) * of(v))
      if dy then
        local slopes = (of(dy) * of(v):t()):cmul(kept)
        slopes:csub(torch.cmul(slopes, weights):sum(2):expandAs(slopes)):cmul(weights)
        of(out.dq):addmm(scale, slopes, of(k))
        of(out.dk):addmm(scale, slopes:t(), of(q))
        of(out.dv):addmm(weights:cmul(kept):t(), of(dy))
        if o.bias then
          out.dscores[sample][head]:copy(slopes)
        end
      end
    end
  end
  return out
end

function reference.rotate(x, size, columns, base)
  local out, half = x:clone(), size // 2
  for t = 1, x:size(2) do
    for column = 1, columns do
      local i = (column - 1) % size
      local angle = (t - 1) * base ^ (-2 * (i % half) / size)
      local other = x[{ {}, t, i < half and column + half or column - half }]
      out[{ {}, t, column }]:mul(math.cos(angle)):add(math.sin(i < half and -angle or angle), other)
    end
  end
  return out
end

function reference.linear(layer, x)
  local rows = x:contiguous():view(-1, layer.weight:size(2)) * layer.weight:t()
  if layer.bias then
    rows:add(layer.bias:view(1, -1):expandAs(rows))
  end
  local sizes = x:size()
  sizes[#sizes] = layer.weight:size(1)
  return rows:view(sizes)
end

function reference.gelu(x)
  return (x + torch.pow(x, 3) * 0.044715):mul(math.sqrt(2 / math.pi)):tanh():add(1):cmul(x) / 2
end

function reference.swiglu(x)
  local halves = x:chunk(2, x:dim())
  return torch.sigmoid(halves[1]):cmul(halves[1]):cmul(halves[2])
end

function reference.norm(layer, x)
  local y = reference.normalise(x, layer.features, torch.type(layer) ~= "gt.nn.RMSNorm", layer.eps)
  local rows = y:view(-1, layer.features)
  rows:cmul((layer.weight or torch.ones(layer.features)):view(1, -1):expandAs(rows))
  rows:add((layer.bias or torch.zeros(layer.features)):view(1, -1):expandAs(rows))
  return y
end

function reference.attention(layer, x, o)
  o = o or {}
  local heads, keyHeads, size = layer.heads, layer.keyHeads, layer.headSize
  local all = reference.linear(layer:get(1), x)
  local pairs = o.context and reference.linear(layer:get(3), o.context)
    or all:narrow(3, heads * size + 1, 2 * keyHeads * size)
  local function part(tensor, first, count, norm)
    tensor = tensor:narrow(3, first * size + 1, count * size):contiguous()
    if norm and layer.headNorm then
      tensor = reference.norm(layer:get(norm + (o.context and 1 or 0)), tensor)
    end
    if norm and layer.rotary then
      tensor = reference.rotate(tensor, size, count * size, layer.rotary.base)
    end
    return tensor:unfold(3, size, size)
  end
  local mixed = reference.attend(
    part(all, 0, heads, 3),
    part(pairs, 0, keyHeads, 4),
    part(pairs, keyHeads, keyHeads),
    {
      causal = layer.causal,
      window = layer.window,
      scale = layer.scale,
      mask = o.mask,
      bias = o.bias,
    }
  ).y
  return reference.linear(layer:get(2), mixed:view(x:size(1), x:size(2), -1))
end

function reference.feedForward(layer, x)
  local hidden = reference.linear(layer:get(1), x)
  if torch.type(layer:get(2)) == "gt.nn.Gated" then
    return reference.linear(layer:get(3), reference.swiglu(hidden))
  end
  local isGelu = torch.type(layer:get(2)) == "gt.nn.GELU"
  return reference.linear(layer:get(3), isGelu and reference.gelu(hidden) or hidden:tanh())
end

function reference.block(layer, x, o)
  o = o or {}
  local branches =
    { { reference.attention, { mask = o.mask, bias = o.bias } }, { reference.feedForward } }
  if o.context then
    table.insert(
      branches,
      2,
      { reference.attention, { context = o.context, mask = o.contextMask } }
    )
  end
  for i, branch in ipairs(branches) do
    local norm, module = layer:get(2 * i - 1), layer:get(2 * i)
    x = layer.postNorm and reference.norm(norm, x + branch[1](module, x, branch[2]))
      or x + branch[1](module, reference.norm(norm, x), branch[2])
  end
  return x
end

return reference
