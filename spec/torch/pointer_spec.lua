describe("tensor:data()", function()
  it("reads and writes from the first element, counting from 0", function()
    local all = torch.range(1, 6)
    local pointer = all:narrow(1, 3, 2):data()
    pointer[1], (pointer + 2)[1] = 40, 60
    assert.same({ 1, 2, 3, 40, 5, 60 }, all:totable())
    assert.same({ 3, 1, 5 }, { pointer[0], (pointer - 2)[0], (1 + pointer)[1] })
    assert.equal(2, torch.data(all:storage())[1])
    assert.is_nil(torch.Tensor():data())
  end)

  it("refuses to leave the storage, also after it has shrunk", function()
    local all = torch.range(1, 6)
    local pointer = all:narrow(1, 3, 2):data()
    assert.error_matches(function()
      pointer[4] = 0
    end, "index 4 is outside the storage, which reaches from %-2 to 3")
    all:storage():resize(2)
    assert.error_matches(function()
      return pointer[0]
    end, "outside the storage")
  end)

  it("gives no address as a number", function()
    assert.error_matches(function()
      torch.data(torch.ones(1), true)
    end, "gtrun install cffi%-lua")
  end)
end)
