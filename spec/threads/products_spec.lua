local support = require("spec.support")

describe("CPU products", function()
  it("are right while threads with different counts multiply and solve", function()
    local counts, wrong = { 4, 2, 3, 1 }, 0
    local pool = require("threads").Threads(#counts)
    pool:specific(true)
    for thread, count in ipairs(counts) do
      pool:addjob(thread, function()
        torch.setnumthreads(count)
        local size, bad = count == 4 and 500 or 150, 0
        local a, b =
          torch.FloatTensor(size, size):fill(thread), torch.FloatTensor(size, size):fill(1)
        local system = torch.eye(size):add(1)
        for _ = 1, count == 4 and 4 or 20 do
          bad = bad + (a * b):ne(thread * size):sum()
          if count == 3 then
            bad = bad + (torch.inverse(system) * system - torch.eye(size)):abs():gt(1e-9):sum()
          end
        end
        return bad + (torch.getnumthreads() == count and 0 or 1)
      end, function(bad)
        wrong = wrong + bad
      end)
    end
    pool:terminate()
    assert.equal(0, wrong)
  end)

  it("take more threads than OpenBLAS was built for", function()
    local code = [[
      local x = torch.FloatTensor(1, 600, 600):fill(1):expand(256, 600, 600)
      local y = x:narrow(3, 1, 200)
      print(torch.bmm(x, y):min(), (x[1] * x[1]):max(), torch.getnumthreads())
    ]]
    local output, status = support.gtrun("-e " .. support.quote(code), "OMP_NUM_THREADS=256")
    assert.same({ "600\t600\t256\n", 0 }, { output, status })
  end)
end)
