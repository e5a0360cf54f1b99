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

-- Gives y, and with dy the gradient of qkv.
function reference.attend(qkv, heads, causal, dy)
  local length, width = qkv:size(2), qkv:size(3) // 3
  local depth = width // heads
  local y, dqkv = torch.zeros(qkv:size(1), length, width), torch.zeros(qkv:size())
  for sample = 1, qkv:size(1) do
    for first = 1, width, depth do
      local function part(tensor, index)
        return tensor[sample]:narrow(2, first + index * width, depth)
      end
      local q, k, v = part(qkv, 0), part(qkv, 1), part(qkv, 2)
      local scores = q * k:t() / math.sqrt(depth)
      if causal then
        scores:add(-1e9, torch.ones(length, length):triu(1))
      end
      local weights = reference.softmax(scores)
      part(y, 0):copy(weights * v)
      if dy then
        local slopes = part(dy, 0) * v:t()
        slopes:csub(torch.cmul(slopes, weights):sum(2):expandAs(slopes))
        slopes:cmul(weights):div(math.sqrt(depth))
        part(dqkv, 0):copy(slopes * k)
        part(dqkv, 1):copy(slopes:t() * q)
        part(dqkv, 2):copy(weights:t() * part(dy, 0))
      end
    end
  end
  return y, dqkv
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

function reference.attention(layer, x)
  local qkv = reference.linear(layer:get(1), x)
  if layer.rotaryBase then
    qkv = reference.rotate(qkv, layer.width // layer.heads, 2 * layer.width, layer.rotaryBase)
  end
  return reference.linear(layer:get(2), (reference.attend(qkv, layer.heads, layer.causal)))
end

function reference.feedForward(layer, x)
  local hidden = reference.linear(layer:get(1), x)
  if torch.type(layer:get(2)) == "gt.nn.Gated" then
    return reference.linear(layer:get(3), reference.swiglu(hidden))
  end
  local isGelu = torch.type(layer:get(2)) == "gt.nn.GELU"
  return reference.linear(layer:get(3), isGelu and reference.gelu(hidden) or hidden:tanh())
end

function reference.block(layer, x)
  x = x + reference.attention(layer:get(2), reference.norm(layer:get(1), x))
  return x + reference.feedForward(layer:get(4), reference.norm(layer:get(3), x))
end

return reference
