local file = require("pl.file")
local json = require("gtrun.base.json")
local languageServer = require("spec.manual.languageServer")
local scratch = require("spec.lua.scratch")
local support = require("spec.support")

describe("gtrun editor", function()
  local folder, settings

  before_each(function()
    folder = scratch.directory()
    settings = folder .. "/.luarc.json"
  end)

  after_each(function()
    paths.rmall(folder, "yes")
  end)

  local function run()
    local status
    local output = scratch.capture(function()
      status = require("gtrun.command.editor").main({ folder })
    end)
    return status, output
  end

  it("adds to a project's settings, once", function()
    file.write(settings, '{"workspace": {"library": ["mine"]}, "hint.enable": true, "x": {}}')
    assert.same({ 0, 0 }, { run(), (run()) })
    local merged = json.decode(file.read(settings))
    assert.same({ "mine", ".gtrun/definitions" }, merged.workspace.library)
    assert.same({ true, "Lua 5.4" }, { merged["hint.enable"], merged["runtime.version"] })
  end)

  it("leaves settings that it would damage", function()
    local commented = '{ // mine\n"hint.enable": true }'
    file.write(settings, commented)
    local status, output = run()
    assert.same({ 1, commented }, { status, file.read(settings) })
    assert.matches("Add these settings.*workspace.library", output)
  end)

  local check = languageServer.find() and it or pending
  check("makes lua-language-server complete layers, functions and methods", function()
    assert.matches("Wrote", (support.gtrun("editor", "cd " .. folder .. ";")))
    local server = languageServer.start(folder)
    finally(function()
      server:close()
    end)
    for text, wanted in pairs({
      ["nn."] = "Linear SpatialConvolution MSECriterion",
      ["optim."] = "sgd adagrad",
      ["torch."] = "randn FloatTensor save",
      ['local gt = require("gt")\ngt.'] = "nn dist log grad",
      ["gt.nn."] = "GPT LayerNorm",
      ["local layer = nn.Linear(2, 3)\nlayer:"] = "noBias forward cuda",
      ["nn.Sequential():add(nn.Tanh()):"] = "add getParameters",
      ["nn.Linear(2, 3):cuda():forward(torch.Tensor(2)):"] = "sum narrow float",
      ["gt.nn.GPT():"] = "generate",
      ["gt.data.loader({}):"] = "batches",
    }) do
      local offered = server:completions(text)
      for name in wanted:gmatch("%S+") do
        assert.is_true(offered[name], name .. " after " .. text)
      end
      assert.is_nil(offered.string, text)
    end
    assert.matches("0.5 by default", server:at("hover", "local _ = nn.Dropout").contents.value)
  end)
end)
