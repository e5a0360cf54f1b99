local support = require("spec.support")

describe("a loop that makes a new batch on each turn", function()
  if not support.onGpu then -- host-backed devices are collected as eagerly as the CPU is
    pending("on a GPU")
    return
  end

  it("holds only a few old ones, if it keeps the device busy", function()
    local output = support.gtrun("-l cunn -e " .. support.quote([[
      local gt, batch, work = require("gt"), torch.FloatTensor(1 << 19), torch.CudaTensor(1 << 26)
      work:uniform():sum()
      local before = gt.memory(nil, true)
      for _ = 1, 120 do
        batch:cuda()
        for _ = 1, 8 do
          work:neg()
          gt.flush()
        end
      end
      print(select(2, gt.memory()) - before >> 20)
    ]]))
    assert.is_true(tonumber(output) < 120, output) -- all of them come to 240 MiB
  end)
end)
