local gt = require("gt")
local support = require("spec.support")
local tiny = require("spec.pretrained.tiny")

local EXAMPLES = paths.concat(paths.dirname(paths.thisfile()), "../../examples/gpt2")
local TEXT = ("the café is open\n"):rep(40)
local SMALL = " --context 16 --batch 6 --width 32 --heads 2 --depth 1 --rate 0.01 "

-- An @ stands for the folder.
local function command(script, folder, options)
  local start = ("--device %s %s "):format(
    support.onGpu and "gpu" or "host",
    support.quote(EXAMPLES .. "/" .. script .. ".lua")
  )
  return start .. options:gsub("@", folder.name)
end

local function train(folder, options)
  return support.gtrun(command("train", folder, "@/text " .. options))
end

-- Gives standard output, the exit status and standard error.
local function generate(folder, options)
  local pipe =
    io.popen(("%q %s"):format(_G.GTRUN, command("generate", folder, options .. " 2>@/errors")))
  local output, status = pipe:read("a"), select(3, pipe:close())
  return output, status, require("pl.utils").readfile(folder.name .. "/errors")
end

describe("examples/gpt2/generate.lua", function()
  for _, options in ipairs({ "--temperature 0", "--temperature 0 --cpu", "--temperature 2 --top 1" }) do
    it("prints transformers' greedy continuation and nothing else with " .. options, function()
      local folder <close> = tiny.folder(tiny.gpt2())
      local output, status = generate(folder, "--model @ --prompt Hello --tokens 12 " .. options)
      assert.equal("Hellobb\u{fffd}dI\u{fffd}\1\u{fffd}\1h\u{fffd}\1", output)
      assert.equal(0, status)
    end)
  end

  it("repeats a sample from a seed, with no prompt and past the context", function()
    local folder <close> = tiny.folder(tiny.gpt2())
    local first = generate(folder, "--model @ --tokens 40 --seed 3 --cpu")
    assert.is_true(utf8.len(first) > 24)
    assert.equal(first, (generate(folder, "--model @ --tokens 40 --seed 3 --cpu")))
    assert.not_equal(first, (generate(folder, "--model @ --tokens 40 --seed 4 --cpu")))
  end)

  it("takes any prompt as it is", function()
    local folder <close> = tiny.folder(tiny.gpt2())
    for _, prompt in ipairs({ "", "007", "- a list", "--x=1", " é\n" }) do
      assert.equal(
        prompt,
        (generate(folder, "--cpu --model @ --tokens 0 --prompt " .. support.quote(prompt)))
      )
    end
  end)

  it("prints nothing if the model cannot be read", function()
    local files = tiny.gpt2()
    files["model.safetensors"]["ln_f.bias"] = nil
    local folder <close> = tiny.folder(files)
    local output, status, errors = generate(folder, "--model @ --prompt Hello")
    assert.same({ "", 1 }, { output, status })
    assert.matches("lacks the weight 'ln_f.bias'", errors, 1, true)
  end)
end)

describe("examples/gpt2/train.lua", function()
  local function weightsIn(name)
    return (gt.pretrained.model(name):getParameters())
  end

  for options, class in pairs({ ["--cpu"] = "FloatTensor", [""] = "CudaBFloat16Tensor" }) do
    it("learns a text that generate.lua then continues, in a " .. class, function()
      local folder <close> = tiny.folder({ text = TEXT })
      local output, status = train(folder, options .. SMALL .. "--out @/out --steps 80 --dropout 0")
      assert.matches(
        "torch." .. class .. ".*step 80: loss 0%.[01]%d+, validation loss 0%.[01]",
        output
      )
      assert.equal(0, status)
      assert.matches("^events", paths.iterfiles(folder.name .. "/out/log")())
      local continued =
        generate(folder, options .. " --model @/out --prompt 'the c' --tokens 22 --temperature 0")
      assert.equal("the café is open\nthe café", continued)
    end)
  end

  it("chooses float on a card from before bfloat16", function()
    local folder <close> = tiny.folder({ text = TEXT })
    local turing = "require('cutorch').getDeviceProperties = function() return { major = 7 } end"
    local rest = command("train", folder, "@/text" .. SMALL .. "--out @/out --steps 1")
    assert.matches("torch.CudaTensor", support.gtrun("-e " .. support.quote(turing) .. " " .. rest))
  end)

  it("goes on after a kill to the weights of an unbroken run", function()
    local folder <close> = tiny.folder({ text = TEXT })
    local options = "@/text --deterministic --steps 12 --every 4 --out "
    local kill = support.quote([[
      local schedule = require("gt").schedule
      local cosine = schedule.cosine
      function schedule.cosine(options)
        return function(step)
          return step == 7 and os.execute("kill -9 $PPID") or cosine(options)(step)
        end
      end]])
    support.gtrun("-e " .. kill .. " " .. command("train", folder, options .. "@/broken" .. SMALL))
    assert.matches(
      "from step 5\n",
      support.gtrun(command("train", folder, options .. "@/broken" .. SMALL))
    )
    support.gtrun(command("train", folder, options .. "@/whole" .. SMALL))
    assert.is_true(weightsIn(folder.name .. "/whole"):equal(weightsIn(folder.name .. "/broken")))
    assert.matches("below the 12 already taken", train(folder, "--steps 9 --out @/whole" .. SMALL))
    local output, status = train(folder, "--out @/whole" .. SMALL .. "--heads 1")
    assert.matches("checkpoint.t7 is of another run", output)
    assert.equal(1, status)
  end)

  local mpirun = require("spec.support.mpirun");
  (mpirun and it or pending)("learns the same weights in four processes as in one", function()
    local folder <close> = tiny.folder({ text = TEXT })
    local options = "--cpu --dropout 0 --steps 5" .. SMALL .. "--rate 1e-3 --out "
    local output, status = mpirun(4, command("train", folder, "@/text " .. options .. "@/four"))
    assert.equal(0, status, output)
    assert.equal(
      output:match("step 5: [^\n]*"),
      train(folder, options .. "@/one"):match("step 5: [^\n]*")
    )
    assert.all_close(weightsIn(folder.name .. "/one"), weightsIn(folder.name .. "/four"), 5e-4)
  end)

  it("fine-tunes a model", function()
    local files = tiny.gpt2()
    files.text = TEXT
    local folder <close> = tiny.folder(files)
    local output, status =
      train(folder, "--cpu --model @ --out @/out --steps 2 --context 8 --batch 2")
    assert.equal(0, status, output)
    local moved = (weightsIn(folder.name .. "/out") - weightsIn(folder.name)):abs():max()
    assert.is_true(moved > 1e-5 and moved < 1e-3)
    assert.matches(
      "%-%-context takes at most 24",
      train(folder, "--cpu --model @ --out @/other --context 25")
    )
    assert.matches(
      "%-%-out would overwrite",
      train(folder, "--cpu --model @ --out @/. --context 8")
    )
  end)

  it("says why a text will not do", function()
    for text, message in pairs({ [""] = "has 0 tokens, and this", ["\xff\xfea\0"] = "is in UTF-16" }) do
      local folder <close> = tiny.folder({ text = text })
      local output, status = train(folder, "--cpu --out @/out")
      assert.matches(message, output, 1, true)
      assert.equal(1, status)
    end
  end)
end)
