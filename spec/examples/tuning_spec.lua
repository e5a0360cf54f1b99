-- chat.lua, lora.lua and texts.lua, on tiny models.

if not (pcall(require, "gtrun.native.tokenizer") and pcall(require, "lpeg")) then
  return pending("the examples that need tokenizers and chat templates")
end

local gt = require("gt")
local support = require("spec.support")
local tiny = require("spec.pretrained.tiny")

local EXAMPLES = paths.concat(paths.dirname(paths.thisfile()), "../../examples")

-- An @ in the arguments stands for the folder. The # keeps the command's own standard input.
local function run(folder, example, arguments)
  local command = ("--device %s %s %s"):format(
    support.onGpu and "gpu" or "host",
    support.quote(EXAMPLES .. "/" .. example),
    arguments
  )
  return support.gtrun(
    command:gsub(" @", " " .. folder.name) .. " 2>&1 #",
    "HF_HUB_OFFLINE=1 HF_HOME=/none"
  )
end

describe("examples/lora.lua and chat.lua", function()
  local function chatOf(question, reply)
    local messages =
      { { role = "user", content = question }, { role = "assistant", content = reply } }
    return require("gtrun.base.json").encode({ messages = messages })
  end

  local function prepare(chats)
    local template = "{% for m in messages %}{{ m.content + eos_token }}{% endfor %}"
    local folder = tiny.folder({
      ["vocab.json"] = tiny.byteIds(),
      ["merges.txt"] = "",
      ["tokenizer_config.json"] = { chat_template = template },
      ["chats.jsonl"] = chats,
      ["said.txt"] = "\xff\nb\r\n",
    })
    torch.manualSeed(1)
    local sizes = { vocabulary = 257, width = 32, heads = 2, depth = 1, context = 99, tied = false }
    sizes.norm, sizes.gated, sizes.bias, sizes.rotary = "rms", true, false, true
    local model = gt.nn.GPT(sizes)
    model:reset(0.3)
    gt.pretrained.save(folder.name .. "/base", model, gt.pretrained.tokenizer(folder.name))
    return folder
  end

  it("teach a model its replies, which it then gives", function()
    local folder <close> =
      prepare("\u{feff}" .. chatOf("a", "yes") .. "\r\n\r\n" .. chatOf("b", "né"))
    local output, status =
      run(folder, "lora.lua", "@/chats.jsonl --model @/base --out @/out --epochs 40 --rate 0.03")
    assert.equal(0, status, output)
    output = run(folder, "chat.lua", "--model @/out --tokens 9 < @/said.txt")
    assert.matches("line 1 is not UTF-8, and is left out\n> né\n", output, 1, true)
  end)

  it("name the line of a bad record", function()
    for record, problem in pairs({
      ['{"messages": ['] = "expected a conversation",
      [chatOf("a", "b"):gsub("assistant", "asistant")] = "message 2 has the role 'asistant'",
      ['[{"role": "user"}]'] = "message 1: expected its content",
    }) do
      local folder <close> = prepare(chatOf("a", "b") .. "\n\n" .. record)
      local output, status = run(folder, "lora.lua", "@/chats.jsonl --model @/base")
      assert.equal(1, status)
      assert.matches("chats.jsonl, line 3: " .. problem, output, 1, true)
    end
  end)
end)

describe("examples/texts.lua", function()
  local function prepare(rows)
    local folder = tiny.folder({
      ["vocab.txt"] = "[PAD]\n[UNK]\n[CLS]\n[SEP]\ngood\nbad\nvery\n",
      ["tokenizer_config.json"] = { model_max_length = 8 },
      ["rows.csv"] = rows,
      ["new.txt"] = "bad\ngood\n",
    })
    local model = gt.pretrained.model(tiny.FIXTURES .. "/models/bert")
    torch.manualSeed(1)
    model:reset(0.1)
    gt.pretrained.save(folder.name .. "/base", model, gt.pretrained.tokenizer(folder.name))
    return folder
  end

  it("learns the labels, and gives them for new texts", function()
    local rows = "Label;Text\r\n"
      .. ('up;good\r\ndown;bad\r\nup ;"very\ngood"\r\ndown;very bad\r\n'):rep(5)
    local folder <close> = prepare(rows)
    local output =
      run(folder, "texts.lua", "@/rows.csv --model @/base --out @/out --epochs 30 --rate 0.02")
    assert.matches("100.0% of 2 held-out texts right\nsaved in", output, 1, true)
    assert.equal("down\nup\n", (run(folder, "texts.lua", "--model @/out < @/new.txt")))
  end)

  it("names the line of a bad record", function()
    local folder <close> = prepare('text,label\n"two\nlines",a\n\nunlabelled,\n')
    local output, status = run(folder, "texts.lua", "@/rows.csv --model @/base")
    assert.equal(1, status)
    assert.matches("rows.csv, line 5: it has no label", output, 1, true)
  end)
end)
