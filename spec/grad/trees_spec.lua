-- Nested tables of tensors, as gt.grad and gt.flatten walk them.
local gt = require("gt")
local refuses = require("spec.support.refuses")

local function single(value)
  return torch.Tensor({ value })
end

describe("a tree of tensors", function()
  it("is flattened in the order of its keys, however it was built", function()
    local tree = { b = single(6), a = { y = single(5), x = single(4) }, name = "text" }
    tree[10], tree[2], tree[-1.5] = single(3), single(2), single(1)
    assert.same({ 1, 2, 3, 4, 5, 6 }, gt.flatten(tree):totable())
  end)

  it("is flattened again without a copy, also if a tensor stands in it twice", function()
    local tree = { single(1), { single(2), single(3) } }
    local vector = gt.flatten(tree)
    assert.is_true(gt.flatten(tree):isSetTo(vector))
    tree.again, tree.ids = tree[1], torch.LongTensor({ 7 })
    assert.is_true(gt.flatten(tree):isSetTo(vector))
    assert.same({ 2, 3 }, gt.flatten(tree[2]):totable())
  end)

  it("may have thousands of entries, other values, and a path back to itself", function()
    local tree = { rate = 3, words = {} }
    for i = 1, 3000 do
      tree[i], tree.words["word" .. i] = single(i), i
    end
    tree.root = tree
    local gradients, loss = gt.grad(function(p)
      assert.equal(tree.words, p.words)
      return torch.cmul(p[7], p[3000]) * p.rate
    end)(tree)
    assert.same(
      { 63000, 9000, 21, 0 },
      { loss[1], gradients[7][1], gradients[3000][1], gradients[1][1] }
    )
    assert.same({ 3000, {} }, { #gradients, gradients.words, gradients.rate, gradients.root })
  end)

  it("is refused if it is nested beyond the limit", function()
    local tree = { single(1) }
    for _ = 1, 999 do
      tree = { tree }
    end
    assert.equal(1, gt.flatten(tree)[1])
    refuses("nested at most 1000 deep", gt.flatten, { tree })
  end)
end)
