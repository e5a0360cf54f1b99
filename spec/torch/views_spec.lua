local refuses = require("spec.support.refuses")
local support = require("spec.support")

local L = torch.LongStorage

for _, class in ipairs({ "FloatTensor", "LongTensor", "CudaTensor" }) do
  local function new(values)
    return torch[class](values)
  end
  local function matrix()
    return new({ { 1, 2, 3 }, { 4, 5, 6 } })
  end

  describe("a view of a " .. class, function()
    if class == "CudaTensor" and not support.onGpu then
      pending("on a GPU")
    end

    -- stylua: ignore
    for name, row in pairs({
      narrow = { { { 2, 3 }, { 5, 6 } }, 2, 2, 2 },
      sub = { { { 4, 5 } }, -1, -1, 1, -2 },
      select = { { 2, 5 }, 2, 2 },
      t = { { { 1, 4 }, { 2, 5 }, { 3, 6 } } },
      transpose = { { { 1, 4 }, { 2, 5 }, { 3, 6 } }, 2, 1 },
      permute = { { { 1, 4 }, { 2, 5 }, { 3, 6 } }, 2, 1 },
      view = { { { 1, 2 }, { 3, 4 }, { 5, 6 } }, -1, 2 },
      viewAs = { { 1, 2, 3, 4, 5, 6 }, new(6) },
      unfold = { { { { 1, 2 }, { 2, 3 } }, { { 4, 5 }, { 5, 6 } } }, 2, 2, 1 },
      squeeze = { { { 1, 2, 3 }, { 4, 5, 6 } } },
    }) do
      it("shares its storage after " .. name, function()
        local t = matrix()
        local view = t[name](t, table.unpack(row, 2))
        assert.same(row[1], view:totable())
        assert.equal(t:storage(), view:storage())
      end)
    end

    it("repeats elements after expand, and copies them in repeatTensor", function()
      local column = new({ { 1 }, { 2 } })
      local wide, tiled = column:expand(2, 3), column:repeatTensor(2, 1, 2)
      column:mul(2)
      assert.same({ { 2, 2, 2 }, { 4, 4, 4 } }, wide:totable())
      assert.same({ { { 1, 1 }, { 2, 2 } }, { { 1, 1 }, { 2, 2 } } }, tiled:totable())
    end)

    it("is a number when one element is selected or squeezed", function()
      assert.same({ 5, 7 }, { matrix()[2]:select(1, 2), new({ { 7 } }):squeeze() })
      assert.same({ 7 }, new({ { 7 } }):squeeze(1):totable())
    end)

    it("comes in lists from split and chunk", function()
      local function lengths(parts)
        for i, part in ipairs(parts) do
          parts[i] = part:size(2)
        end
        return parts
      end
      assert.same({ 2, 1 }, lengths(matrix():split(2, 2)))
      assert.same({ 2, 1 }, lengths(torch.chunk({ 1, 2, 3 }, matrix(), 2, 2)))
      assert.same({ 3 }, lengths(matrix():split(math.huge, 2)))
      assert.same({ 1, 1, 1 }, lengths(matrix():chunk(math.huge, 2)))
    end)

    it("is refused for a reason that the message gives", function()
      local t = matrix()
      refuses("narrow: 2 to 4 is out of range 1 to 3 in dimension 2 of a 2x3", t.narrow, t, 2, 2, 3)
      refuses("dimension 3 is out of range 1 to 2 for a 2x3", t.select, t, 3, 1)
      refuses("index 3 is out of range 1 to 2", t.select, t, 1, 3)
      refuses("6 elements, which do not make a 4x-1 one", t.view, t, 4, -1)
      refuses("call contiguous()", t.view, t:t(), 6)
      refuses("a 2x3 tensor cannot become 4x3", t.expand, t, 4, 3)
      refuses("each dimension from 1 to 2 once, got 1x1", t.permute, t, 1, 1)
      refuses("expected a matrix, got a 3 tensor", t.t, t[1])
      refuses("expected a size from 1 to 3", t.unfold, t, 2, 4, 1)
      refuses("split: expected a positive size or count", t.split, t, t)
      refuses("chunk: expected a tensor, got a number", torch.chunk, {}, 2)
      refuses("expected a count for each dimension", t.repeatTensor, t, 2)
    end)
  end)

  describe("indexing a " .. class, function()
    it("reads elements and slices", function()
      local t = matrix()
      assert.same(
        { 6, 6, 6, 6, 4 },
        { t[2][3], t[{ 2, 3 }], t[-1][-1], t[L({ 2, 3 })], t[2.9][1.0] }
      )
      assert.same({ 2, 5 }, t[{ {}, 2 }]:totable())
      assert.same({ { 2 }, { 5 } }, t[{ {}, { 2 } }]:totable())
      assert.same({ { 5, 6 } }, t[{ { -1 }, { 2, -1 } }]:totable())
      assert.same({ 5, 6 }, t[t:gt(4)]:totable())
      assert.is_nil(t.nothing)
    end)

    it("writes numbers and tensors", function()
      local t = matrix()
      t[1] = 0
      t[1][2], t[{ 2, 1 }] = 7, 8
      t[{ {}, 3 }] = torch.IntTensor({ 1, 2 })
      assert.same({ { 0, 7, 1 }, { 8, 5, 2 } }, t:totable())
      t[t:lt(2)] = 9
      t[t:eq(9)] = new({ 3, 4 })
      assert.same({ { 3, 7, 4 }, { 8, 5, 2 } }, t:totable())
    end)

    it("follows the offset and stride of a vector", function()
      local t = matrix()
      local column = t:select(2, 2)
      column[2] = column[1] + 7
      column[-2] = "3"
      assert.same({ { 1, 3, 3 }, { 4, 9, 6 } }, t:totable())
    end)

    it("is refused for a reason that the message gives", function()
      local t = matrix()
      local get, set = t.__index, t.__newindex
      for _, index in ipairs({ 0, 4, -4, 0.5, 1 << 32 | 1 }) do
        refuses(("index %s is out of range 1 to 3"):format(index), get, t[1], index)
        refuses(("index %s is out of range 1 to 3"):format(index), set, t[1], index, 1)
      end
      refuses("index 4 is out of range 1 to 3 in dimension 2", get, t, { 1, 4 })
      refuses("too many indices: got 3 for a 2x3", get, t, { 1, 1, 1 })
      refuses("the range 3 to 2 in dimension 2 runs backwards", get, t, { 1, { 3, 2 } })
      refuses("the tensor is empty", get, new(), 1)
      refuses("expected 3 elements (3), got 6 (2x3)", set, t, 1, t)
      refuses("expected a number or a tensor to assign, got a table", set, t[1], 1, {})
      refuses(
        "expected a number, a table or a mask to assign through, got a string",
        set,
        t[1],
        "1",
        1
      )
      assert.same(matrix():totable(), t:totable())
    end)

    it("visits elements with apply and map", function()
      local t = matrix()
      t:t():apply(function(x)
        return x % 2 == 0 and -x or nil
      end)
      t:map(matrix():t(), math.max)
      assert.same({ { 1, 4, 3 }, { 5, 5, 6 } }, t:totable())
      refuses("return a number or nil, got a table", t.apply, t, table.pack)
    end)
  end)

  describe("operators on a " .. class, function()
    it("give new tensors", function()
      local t, v = matrix(), new({ 2, 4, 6 })
      assert.same({ 3, 5, 7 }, (1 + v):totable())
      assert.same({ 1, 2, 3 }, (v - t[1]):totable())
      assert.same({ 8, 6, 4 }, (10 - v):totable())
      assert.same({ -6, -12, -18 }, (3 * -v):totable())
      assert.same({ 1, 2, 3 }, (v / 2):totable())
      assert.same({ 2, 0, 2 }, (-v % 4):totable())
      assert.same({ 2, 4, 6 }, v:totable())
      assert.same({ 2, 3 }, (#t):totable())
      assert.is_false(v == v:clone())
    end)

    it("multiply vectors and matrices", function()
      local t, v = matrix(), new({ 2, 4, 6 })
      assert.equal(56, v * v)
      assert.same({ 28, 64 }, (t * v):totable())
      assert.same({ { 14, 32 }, { 32, 77 } }, (t * t:t()):totable())
    end)

    it("are refused for a reason that the message gives", function()
      local t = matrix()
      refuses(
        "add: inconsistent tensor size: expected 6 elements (2x3), got 3 (3)",
        t.__add,
        t,
        t[1]
      )
      refuses("(3); to repeat the smaller, view it with as many dimensions", t.__add, t, t[1])
      refuses("(2x1); to repeat the smaller, use expandAs", t.cmul, t, t:sum(2))
      assert.not_matches("expandAs", select(2, pcall(t.add, t, t:narrow(2, 1, 2))))
      refuses("torch.cdiv(x, y) divides element by element", t.__div, t, t)
      refuses("expected an NxK and a KxM matrix, got 2x3 and 2x3", t.__mul, t, t)
      refuses(
        ("expected a torch.%s, got a torch.DoubleTensor"):format(class),
        t.__sub,
        t,
        t:double()
      )
      refuses(("got (torch.%s, table)"):format(class), t.__add, t, {})
      refuses("integer division by zero", t.__div, t:long(), 0)
    end)

    it("print it with its class and size", function()
      assert.equal(
        (" 1  4\n 2  5\n 3  6\n[torch.%s of size 3x2]\n"):format(class),
        tostring(matrix():t())
      )
      assert.equal(("[torch.%s with no dimension]\n"):format(class), tostring(new()))
    end)
  end)
end
