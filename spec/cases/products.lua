-- Cases for the matrix products, and for the fully connected layer.

local core = require("gtrun.core")
local plain = require("spec.cases.plain")

local list = {}

-- The batch of n x m products of n x k and k x m matrices, or with `summed` their sum.
local function multiply(a, b, batch, n, k, m, summed)
  local out = plain.new({ summed and 1 or batch, n, m }, 0)
  for p = 0, batch - 1 do
    for i = 0, n - 1 do
      for j = 1, m do
        local at = ((summed and 0 or p) * n + i) * m + j
        for l = 0, k - 1 do
          out[at] = out[at] + a[(p * n + i) * k + l + 1] * b[(p * k + l) * m + j]
        end
      end
    end
  end
  return out
end

-- The plain product's name, the adding one's, and the sizes of a, b and the result in letters.
local PRODUCTS = {
  { "mm", "addmm", "nk", "km", "nm" },
  { "mv", "addmv", "nk", "k", "n" },
  { "ger", "addr", "n", "m", "nm" },
  { "bmm", "baddbmm", "bnk", "bkm", "bnm" },
  { false, "addbmm", "bnk", "bkm", "nm" },
}

local function check(c, row, lengths)
  local used = { b = 1, n = 1, k = 1, m = 1 }
  local function sizes(letters)
    local size = {}
    for letter in letters:gmatch(".") do
      size[#size + 1], used[letter] = lengths[letter], lengths[letter]
    end
    return size
  end
  local a, left = c:input(sizes(row[3]))
  local b, right = c:input(sizes(row[4]))
  local size = sizes(row[5])
  local product = multiply(left, right, used.b, used.n, used.k, used.m, #size < 3)
  local addend, values = c:input(size)
  local function blend(beta, alpha)
    return plain.new(size, function(i)
      return beta * values[i] + alpha * product[i]
    end)
  end
  if row[1] then
    c:expect(blend(0, 1), torch[row[1]](c:result(size), a, b))
  end
  c:expect(blend(2, -3), torch[row[2]](c:result(size), 2, addend, -3, a, b))
  local unread = c:result(size)
  c:expect(blend(0, 2), unread[row[2]](unread, 0, 2, a, b))
  c:expect(blend(1, 1), addend[row[2]](addend, a, b))
end

for _, row in ipairs(PRODUCTS) do
  list[#list + 1] = {
    name = row[2],
    types = "all",
    run = function(c)
      check(c, row, c.first and { b = 3, n = 19, k = 13, m = 17 } or { b = 2, n = 3, k = 5, m = 4 })
    end,
  }
  list[#list + 1] = {
    name = row[2] .. " with sizes of 1",
    planned = true,
    run = function(c)
      check(c, row, { b = 1, n = 1, k = 5, m = 4 })
      check(c, row, { b = 2, n = 3, k = 1, m = 1 })
    end,
  }
end

list[#list + 1] = {
  name = "addmm of large aligned matrices",
  large = true,
  run = function(c)
    check(c, PRODUCTS[1], { n = 136, k = 64, m = 72 })
  end,
}

-- Large enough that odd rows are copied to align them. Checked through a random vector r, as
-- (a b) r = a (b r).
for _, shape in ipairs({ { "mm", 1, 515, 509, 517 }, { "bmm", 2, 411, 409, 403 } }) do
  local name, batch, n, k, m = table.unpack(shape)
  list[#list + 1] = {
    name = name .. " of large matrices with odd sizes",
    only = "torch.CudaHalfTensor",
    large = true,
    run = function(c)
      local first, small = name == "mm" and 2 or 1, { -1, 2, step = 1 }
      local a, left = c:input({ select(first, batch, n, k) }, small)
      local b, right = c:input({ select(first, batch, k, m) }, small)
      local product = c:read(torch[name](c:result({ select(first, batch, n, m) }), a, b))
      local r = c:values({ batch, m }, { 1, 9, step = 1 })
      local expected = multiply(left, multiply(right, r, batch, k, m, 1), batch, n, k, 1)
      for i, value in ipairs(multiply(product, r, batch, n, m, 1)) do
        c:expect(expected[i], value, 0)
      end
    end,
  }
end

list[#list + 1] = {
  name = "mm of an expanded matrix",
  run = function(c)
    local row, values = c:input({ 1, 5 })
    local b, right = c:input({ 5, 4 })
    local once = multiply(values, right, 1, 1, 5, 4)
    local expected = plain.new({ 3, 4 }, function(i)
      return once[(i - 1) % 4 + 1]
    end)
    c:expect(expected, torch.mm(row:expand(3, 5), b))
  end,
}

for _, shape in ipairs({ { 7, 13, 5 }, { 16, 32, 24 }, { false, 9, 3 }, { 4, 1, 1 } }) do
  local batch, inputs, outputs = table.unpack(shape)
  list[#list + 1] = {
    name = ("linear from %d to %d for %s"):format(inputs, outputs, batch or "a vector"),
    run = function(c)
      local x, xs = c:input(batch and { batch, inputs } or { inputs })
      local dy, dys = c:input(batch and { batch, outputs } or { outputs })
      local weight, weights = c:input({ outputs, inputs })
      local bias, biases = c:input({ outputs })
      local dweight, dweights = c:input({ outputs, inputs })
      local dbias, dbiases = c:input({ outputs })
      local ys, biased, dxs = plain.new(dys.size, 0), plain.new(dys.size, 0), plain.new(xs.size, 0)
      for out = 1, #dys do
        local sample, o = (out - 1) // outputs, (out - 1) % outputs + 1
        for i = 1, inputs do
          local at, w = sample * inputs + i, (o - 1) * inputs + i
          ys[out] = ys[out] + xs[at] * weights[w]
          dxs[at] = dxs[at] + dys[out] * weights[w]
          dweights[w] = dweights[w] + 0.5 * dys[out] * xs[at]
        end
        biased[out], dbiases[o] = ys[out] + biases[o], dbiases[o] + 0.5 * dys[out]
      end
      c:expect(ys, core.nn.linear(c:result(ys.size), x, weight))
      c:expect(biased, core.nn.linear(c:result(ys.size), x, weight, bias))
      c:expect(dxs, core.nn.linear_grad_input(c:result(xs.size), x, dy, weight))
      core.nn.linear_grad_weight(dweight, x, dy, dbias, 0.5)
      c:expect(dweights, dweight)
      c:expect(dbiases, dbias)
    end,
  }
end

return list
