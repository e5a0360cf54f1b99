-- Recurrent layers in plain Lua numbers, straight from their equations and cuDNN's packing.

local GATES = { CUDNN_RNN_RELU = 1, CUDNN_RNN_TANH = 1, CUDNN_LSTM = 4, CUDNN_GRU = 3 }

local function sigmoid(x)
  return 1 / (1 + math.exp(-x))
end

local function tanh(x)
  return 2 * sigmoid(2 * x) - 1
end

local function affine(flat, matrix, bias, rows, vector)
  local result, columns = {}, #vector
  for row = 1, rows do
    local sum, at = flat[bias + row], matrix + (row - 1) * columns
    for column = 1, columns do
      sum = sum + flat[at + column] * vector[column]
    end
    result[row] = sum
  end
  return result
end

-- a and b are the input's and the hidden state's shares of the gates.
local function step(mode, a, b, h, c)
  local n, nextH, nextC = #h, {}, {}
  for u = 1, n do
    local function gate(g)
      return a[g * n + u] + b[g * n + u]
    end
    if mode == "CUDNN_LSTM" then
      nextC[u] = sigmoid(gate(1)) * c[u] + sigmoid(gate(0)) * tanh(gate(2))
      nextH[u] = sigmoid(gate(3)) * tanh(nextC[u])
    elseif mode == "CUDNN_GRU" then
      local candidate = tanh(a[2 * n + u] + sigmoid(gate(0)) * b[2 * n + u])
      nextH[u] = candidate + sigmoid(gate(1)) * (h[u] - candidate)
    else
      nextH[u] = mode == "CUDNN_RNN_TANH" and tanh(gate(0)) or math.max(gate(0), 0)
    end
  end
  return nextH, nextC
end

-- Takes a module for its sizes and weights, and steps x batch x features. Gives the output and the
-- last hidden and cell states as nested tables.
return function(rnn, input, firstH, firstC)
  local flat, x, h, c = rnn.weight:totable(), input:totable(), firstH:totable(), firstC:totable()
  local units, directions, steps, batch = rnn.hiddenSize, rnn.numDirections, #x, #x[1]
  local width = GATES[rnn.mode] * units
  local matrix, bias = 0, #flat - rnn.numLayers * directions * 2 * width
  for layer = 1, rnn.numLayers do
    local features, y = #x[1][1], torch.DoubleTensor(steps, batch, directions * units):totable()
    for direction = 1, directions do
      local state = (layer - 1) * directions + direction
      for sample = 1, batch do
        for i = 1, steps do
          local t, hidden = direction == 1 and i or steps + 1 - i, h[state][sample]
          local a = affine(flat, matrix, bias, width, x[t][sample])
          local b = affine(flat, matrix + width * features, bias + width, width, hidden)
          h[state][sample], c[state][sample] = step(rnn.mode, a, b, hidden, c[state][sample])
          table.move(h[state][sample], 1, units, (direction - 1) * units + 1, y[t][sample])
        end
      end
      matrix, bias = matrix + width * (features + units), bias + 2 * width
    end
    x = y
  end
  return x, h, c
end
