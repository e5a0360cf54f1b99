describe("snappy", function()
  if require("spec.support.lacks")("snappy") then
    return
  end
  local snappy = require("snappy")

  it("packs and unpacks strings", function()
    local long = ("ab\0"):rep(5000)
    assert.is_true(#snappy.compress(long) < 1000)
    assert.equal(long, snappy.decompress(snappy.compress(long)))
    assert.equal("", snappy.decompress(snappy.compress("")))
    assert.equal("abababab", snappy.decompress("\8\4ab\9\2"))
  end)

  it("refuses damaged data", function()
    for _, data in ipairs({ "", "\8\4ab\9", "\255\255\255\255\15\0a" }) do
      assert.error_matches(function()
        snappy.decompress(data)
      end, "the data is damaged")
    end
  end)
end)
