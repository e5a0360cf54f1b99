local refuses = require("spec.support.refuses")
local tds = require("tds")
local torch = require("torch")

local function entries(container)
  local all = {}
  for key, value in pairs(container) do
    all[key] = value
  end
  return all
end

describe("tds", function()
  it("counts the keys of a Hash, whatever they are called", function()
    local hash = tds.Hash({ new = 1, read = false, list = { 4, 5 }, inner = { a = 1 } })
    hash[2.5], hash.new, hash.absent, hash.read = "x", nil, nil, true
    assert.same({ 4, true, "x" }, { #hash, hash.read, hash[2.5], hash.new, hash.__typename })
    assert.same({ "tds.Vec", "tds.Hash" }, { torch.type(hash.list), torch.type(hash.inner) })
    assert.same({ a = 1 }, entries(hash.inner))
    assert.equal("tds.Hash[1]{\n    a : 1\n}", tostring(hash.inner))
  end)

  it("keeps the length of a Vec through nils", function()
    local vec = tds.Vec("c", nil, false, nil)
    vec:insert("e")
    vec:insert(1, "a")
    assert.is_nil(vec:remove(3))
    assert.same({ 5, { "a", "c", false, nil, "e" } }, { #vec, entries(vec) })
    vec:resize(3):resize(6)
    assert.same({ 6, { "a", "c", false } }, { #vec, entries(vec) })
    vec = tds.Vec({ 3, 1, 2 })
    vec:sort(function(a, b)
      return a > b
    end)
    assert.same({ "3-2-1", "21" }, { vec:concat("-"), vec:concatstorage("", 2):string() })
  end)

  it("shrinks a Vec by a little or by a lot", function()
    local vec = tds.Vec(1, 2, 3)
    vec[1 << 40] = 4
    vec:resize(2):resize(1):resize(3)
    assert.same({ 3, { 1 } }, { #vec, entries(vec) })
  end)

  it("refuses what it cannot hold", function()
    refuses("not a table", tds.Vec().insert, tds.Vec(), {})
    refuses("expected a number from 1 up, got 0", function()
      tds.Vec()[0] = 1
    end)
    refuses("cannot be nil or NaN", function()
      tds.Hash()[0 / 0] = 1
    end)
  end)

  it("reads and writes the form that Torch7's has", function()
    local text = "4\n1\n3\nV 0\n7\ntds.Vec\n2\n0\n4\n2\n3\nV 0\n8\ntds.Hash\n1\n2\n1\nk\n1\n7\n"
    local vec = torch.deserialize(text, "ascii")
    assert.same({ 2, 7 }, { #vec, vec[2].k })
    assert.equal(text, torch.serialize(vec, "ascii"))
  end)

  it("is cloned with a module", function()
    local module = require("nn").Identity()
    module.words = tds.Vec(torch.ones(1))
    local clone = module:clone()
    clone.words[1]:zero()
    clone.words:insert("more")
    assert.same({ 1, 1, 2 }, { module.words[1][1], #module.words, #clone.words })
  end)

  it("shares a counter between threads", function()
    local threads = require("threads")
    threads.serialization("threads.sharedserialize")
    local pool, counter, tickets = threads.Threads(2), tds.AtomicCounter(), {}
    finally(function()
      threads.serialization("threads.serialize")
      pool:terminate()
    end)
    local counts = tds.Hash({ each = 500 })
    counter:set(1)
    for _ = 1, 4 do
      pool:addjob(function()
        local taken = require("tds").Vec()
        for _ = 1, counts.each do
          taken:insert(counter:inc())
        end
        return taken
      end, function(taken)
        for _, ticket in ipairs(taken) do
          tickets[ticket] = true
        end
      end)
    end
    pool:synchronize()
    assert.same({ 2000, 2001 }, { #tickets, counter:get() })
    assert.equal(2001, torch.deserialize(torch.serialize(counter)):get())
  end)
end)
