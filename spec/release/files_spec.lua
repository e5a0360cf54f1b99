-- What a release saved opens whole in every later one. Each folder here was made by write.lua with
-- the release that it is named after.

local gt = require("gt")
local work = require("spec.release.work")

local here = debug.getinfo(1, "S").source:match("^@(.*/)")

local function assertNear(expected, actual, tolerance)
  local off = (actual:double() - expected:double()):norm() / expected:double():norm()
  assert(off < tolerance, ("off by %g"):format(off))
end

torch.setdefaulttensortype("torch.FloatTensor")

for release in require("paths").iterdirs(here) do
  local folder = here .. release .. "/"

  describe("the files of release " .. release, function()
    for _, name in ipairs({ "gpt2", "llama", "encoder", "shared_convnet", "recurrent_graph" }) do
      it("give the output and gradient of " .. name, function()
        local saved = torch.load(folder .. name .. ".t7")
        local output, gradient = work.step(saved.model, saved.input)
        assertNear(saved.output, output, 1e-2)
        assertNear(saved.gradient, gradient, 2e-2)
      end)
    end

    it("resume a run as it would have gone on", function()
      local parts, train = work.run()
      gt.checkpoint.restore(folder .. "checkpoint.t7", parts)
      assertNear(torch.load(folder .. "continued.t7"), train(3), 3e-2)
    end)

    it("give the model of a saved folder", function()
      local saved = torch.load(folder .. "gpt2.t7")
      assertNear(saved.output, gt.pretrained.model(folder .. "folder"):forward(saved.input), 1e-4)
    end)
  end)
end
