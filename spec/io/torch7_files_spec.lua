local helpers = require("spec.io.helpers")
local support = require("spec.support")

local function check(options, name, environment)
  local script, file = helpers.fixture("t7/check.lua"), helpers.fixture("t7/" .. name .. ".t7")
  local output = support.gtrun(("%s %s %s"):format(options, script, file), environment)
  assert.matches(name .. ": ok\n", output, 1, true)
  return output
end

describe("a file that Torch7 wrote", function()
  for _, file in ipairs(helpers.list(helpers.fixture("t7"))) do
    local name = file:match("^(.*)%.t7$")
    if name and name:find("^gpu") then
      it("opens with no GPU, and one notice: " .. name, function()
        local output = check("", name, "CUDA_VISIBLE_DEVICES=")
        assert.equal(1, select(2, output:gsub("was saved from a GPU", "")))
      end)
      it("opens on a device: " .. name, function()
        assert.equal(name .. ": ok\n", check(support.onGpu and "" or "--device host", name))
      end)
    elseif name then
      it("opens: " .. name, function()
        check("", name)
      end)
    end
  end

  it("becomes a host model through and through", function()
    local code = ("local m = torch.load(%q).model; local c = m:get(1) "):format(
      helpers.fixture("t7/gpu_cudnn_convnet.t7")
    ) .. "print(torch.type(c), c.weight:type(), c:type(), m:type())"
    local output = support.gtrun("-e " .. support.quote(code), "CUDA_VISIBLE_DEVICES=")
    assert.matches("nn.SpatialConvolution" .. ("\ttorch.FloatTensor"):rep(3), output, 1, true)
  end)

  it("has its 4-byte longs recognised", function()
    local name = helpers.fixture("t7/tensors_b32.t7")
    assert.same({ 1, -2, 2147483647 }, torch.load(name).Long:totable())
    assert.error(function()
      torch.load(name, "b64")
    end)
  end)
end)
