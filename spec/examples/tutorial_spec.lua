-- Follows docs/tutorial in one folder, as a reader would. A snippet that starts with a file's name is
-- saved, a shell snippet is run, and a page's other snippets make one script. `-->` gives their output.

local files = require("pl.file")
local gt = require("gt")
local scratch = require("spec.lua.scratch")
local shell = require("spec.embed.shell")
local support = require("spec.support")

local DEVICE = support.onGpu and "gpu" or "host"

describe("the tutorial", function()
  local folder

  lazy_setup(function()
    folder = scratch.directory()
  end)

  lazy_teardown(function()
    assert(paths.rmall(folder, "yes"))
  end)

  local function run(commands)
    local settings = 'set -e; export PATH=%s:"$PATH" HF_HUB_OFFLINE=1 HF_HOME=/none; cd %s; %s\n'
    return shell.must(settings, support.quote(shell.build), folder, commands)
  end

  local function runLua(script)
    assert(files.write(folder .. "/page.lua", script))
    return run("gtrun --device " .. DEVICE .. " page.lua")
  end

  local function check(code, printed)
    local expected = {}
    for line in code:gmatch("%-%-> ([^\n]*\n)") do
      expected[#expected + 1] = line
    end
    assert.is_true(#expected > 0)
    assert.equal(table.concat(expected), (printed:gsub("\t", " ")))
  end

  local function follow(page)
    local script = ""
    for language, code in files.read("docs/tutorial/" .. page):gmatch("```(%w+)\n(.-)```") do
      local name = code:match("^%-%- (%w+%.lua)\n") or code:match("^/%* (%w+%.c) %*/\n")
      if name then
        assert(files.write(folder .. "/" .. name, code))
      elseif language == "sh" then
        check(code, run(code))
      else
        script = script .. code
      end
    end
    if script ~= "" then
      check(script, runLua(script))
    end
  end

  for _, page in ipairs({ "1-tensors.md", "4-gpu.md", "6-c-module.md" }) do
    it("prints what " .. page .. " says", function()
      follow(page)
    end)
  end

  it("trains a model and plots its loss", function()
    follow("2-training.md")
    assert.matches(">epoch<", files.read(folder .. "/loss.svg"))
  end)

  it("trains a layer of its own, and runs it from C", function()
    follow("3-layers.md")
    follow("7-embedding.md")
  end)

  it("fine-tunes a tiny model that lies where the real one's name points", function()
    if not (pcall(require, "gtrun.native.tokenizer") and pcall(require, "lpeg")) then
      return pending("needs tokenizers and chat templates")
    end
    local tiny = require("spec.pretrained.tiny")
    local words <close> = tiny.folder({
      ["vocab.json"] = tiny.byteIds(),
      ["merges.txt"] = "",
      ["tokenizer_config.json"] = {
        chat_template = "{% for m in messages %}{{ m.content + eos_token }}{% endfor %}",
      },
    })
    torch.manualSeed(1)
    local sizes =
      { vocabulary = 257, width = 128, heads = 2, depth = 2, context = 64, tied = false }
    sizes.norm, sizes.gated, sizes.bias, sizes.rotary = "rms", true, false, true
    local model = gt.nn.GPT(sizes)
    model:reset(0.05)
    local place = folder .. "/HuggingFaceTB/SmolLM2-135M-Instruct"
    gt.pretrained.save(place, model, gt.pretrained.tokenizer(words.name))
    follow("5-pretrained.md")
  end)

  it("gives idioms for PyTorch's that run", function()
    local lines = {
      [[require("cunn") require("cudnn") require("optim") local gt = require("gt")
        local x, y, step = torch.randn(4, 4), torch.randn(4, 4), 1
        local layer, model, criterion = nn.Linear(4, 4), nn.Linear(4, 4), nn.MSECriterion()
        local parameters, gradients = model:getParameters()
        local function objective() return 0, gradients end]],
    }
    for cell in files.read("docs/tutorial/pytorch.md"):gmatch("\n|[^|\n]*|([^\n]*)") do
      for code in cell:gmatch("`(.-)`") do
        lines[#lines + 1] = code:find("^[%w.]+ = ") and code or "assert(#{ 1, " .. code .. " })"
      end
    end
    assert.is_true(#lines > 60)
    assert.equal("", runLua(table.concat(lines, "\n")))
  end)
end)
