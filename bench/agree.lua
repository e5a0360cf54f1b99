-- Checks gtrun's numbers against those of transformers, timm and PyTorch. Fails if any disagree.
--
--   gtrun bench/agree.lua [--python PROGRAM] [--cpu] [CHECK...]

require("nn")
require("optim")
local gt = require("gt")
local json = require("gtrun.base.json")
local lapp = require("pl.lapp")
local utils = require("pl.utils")

local opt = lapp([[
Compares published models on the CPU, and bfloat16 training on the GPU, with Python's libraries.
  --python (default python3)  a Python that has torch, transformers and timm
  --cpu                       train on the CPU, with a smaller model
  <checks...> (optional string)  from gpt2, smollm2, minilm, bert, roberta, vit, resnet18,
                              resnet50 and training; by default all
]])

local HERE = paths.dirname(arg[0])
local LOGIT_TOLERANCE, DOUBLE_TOLERANCE, LOSS_TOLERANCE = 1e-3, 1e-9, 0.02
local PROMPT, NEW_TOKENS = "The café's naïve robot 🤖 said that", 40
local TEXTS = {
  "Ça coûte 12,50 € à Zürich; e\u{301}te\u{301} ≠ été. Łódź, İstanbul, straße",
  "👩‍👩‍👧‍👦 family, 🇯🇵🇧🇷 flags, 👍🏽ok❤️!",
  "  two  spaces,\ttab,\r\nline \n\n\n \u{a0}hard\u{2003}em\u{200b}zero\u{85}next\u{180e}\28\v   ",
  "I'm, he'S, they'll've 'quoted' don’t ''s 1234567 ½ ٣٤ x²",
  "日本語のテキスト、Привет, مرحبا, नमस्ते, ไทย\u{feff}\0",
  "one<|endoftext|> two <|endoftext|><|endoftext|>\n<|endoftext",
}
-- Drawn whole, among the characters of those.
local FRAGMENTS =
  { "<|im_end|>", "[MASK]", " <mask> ", "</s>", " the", "ing", "  1", "ΟΔΟΣ", "\4", "한글" }
local CHAT = {
  { role = "user", content = " What is 2 + 2? 🤔\n" },
  { role = "assistant", content = "Four." },
  { role = "user", content = "And in French, s'il vous plaît?" },
}

local scratch <close> = setmetatable({ name = paths.tmpname() .. ".agree" }, {
  __close = function(folder)
    paths.rmall(folder.name, "yes")
  end,
})
assert(paths.mkdir(scratch.name))

---@param task table
---@param inputs? table<string, torch.Tensor>
---@return table<string, torch.Tensor> results
local function python(task, inputs)
  assert(utils.writefile(scratch.name .. "/task.json", json.encode(task)))
  gt.io.writeSafetensors(scratch.name .. "/inputs.safetensors", inputs or {})
  local command = utils.quote_arg({ opt.python, HERE .. "/pytorch_agree.py", scratch.name })
  assert(os.execute("HF_HUB_OFFLINE=1 HF_HUB_DISABLE_PROGRESS_BARS=1 " .. command), "Python failed")
  return (gt.io.readSafetensors(scratch.name .. "/results.safetensors"))
end

local failures = 0

---@param agrees boolean
---@param text string a format
---@param ... any
local function report(agrees, text, ...)
  print((agrees and "ok    " or "FAIL  ") .. text:format(...))
  failures = failures + (agrees and 0 or 1)
end

---Python gets the same files, so that nothing is downloaded twice.
---@param name string
---@param files string[]
---@return string folder
local function gather(name, files)
  local folder = scratch.name .. "/" .. paths.basename(name)
  assert(paths.mkdir(folder))
  for _, file in ipairs(files) do
    assert(
      require("lfs").link(paths.concat(gt.pretrained.file(name, file)), folder .. "/" .. file, true)
    )
  end
  return folder
end

---@return string text this project's manual
local function manual()
  local files = require("pl.dir").getallfiles(HERE .. "/../docs", "*.md")
  table.sort(files)
  return table.concat(require("pl.tablex").imap(utils.readfile, files))
end

---@return string[] texts the samples, the manual, and the samples' characters in random orders
local function textsToTokenize()
  local texts, characters = { manual(), table.unpack(TEXTS) }, { table.unpack(FRAGMENTS) }
  for character in table.concat(TEXTS):gmatch(utf8.charpattern) do
    characters[#characters + 1] = character
  end
  for _ = 1, 1000 do
    local drawn = {}
    for i = 1, torch.random(60) do
      drawn[i] = characters[torch.random(#characters)]
    end
    texts[#texts + 1] = table.concat(drawn)
  end
  return texts
end

---At a rare position GPT-2 magnifies rounding so much that the exact logits are further from
---transformers' float ones than the tolerance. Those are shown apart, and judged in double only.
---@param model any a gt.nn.GPT
---@param sequences torch.Tensor[]
---@param theirs { float: torch.Tensor, double: torch.Tensor } positions x logits
local function compareGptLogits(model, sequences, theirs)
  local function worstByPosition(logits)
    local ours = {}
    for i, tokens in ipairs(sequences) do
      ours[i] = model:type(logits:type()):forward(tokens:view(1, -1))[1]:clone()
    end
    return torch.cat(ours, 1):csub(logits):abs():max(2):double()
  end
  local float, double = worstByPosition(theirs.float), worstByPosition(theirs.double):max()
  local own = (theirs.float:double() - theirs.double):abs():max(2)
  local steady, unsteady = own:le(LOGIT_TOLERANCE), own:gt(LOGIT_TOLERANCE)
  local worst, line =
    float[steady]:max(), "gpt2: in %s, logits at %d positions differ by at most %.1e"
  report(worst <= LOGIT_TOLERANCE, line, "float", steady:sum(), worst)
  if unsteady:any() then
    local note =
      "note  gpt2: at %d more by %.1e, where transformers' float is %.1e from its own double"
    print(note:format(unsteady:sum(), float[unsteady]:max(), own:max()))
  end
  report(double <= DOUBLE_TOLERANCE, line, "double", own:size(1), double)
end

---@param name string
---@param tokenizer gt.pretrained.Tokenizer
---@param texts string[]
---@param theirs table<string, torch.Tensor>
local function compareTokens(name, tokenizer, texts, theirs)
  local same, count = 0, 0
  for i, text in ipairs(texts) do
    local tokens, decoded = tokenizer:encode(text), theirs["decoded " .. i]
    local agrees = tokens:equal(theirs["text " .. i] + 1)
      and tokenizer:decode(tokens) == (decoded:dim() > 0 and decoded:storage():string() or "")
    same, count = same + (agrees and 1 or 0), count + tokens:nElement()
    if not agrees and i - same <= 3 then
      print(("note  %s: text %d differs: %s"):format(name, i, json.encode(text:sub(1, 200))))
    end
  end
  local line = "%s: the same tokens, and text from them, for %d of %d texts (%d tokens)"
  report(same == #texts, line, name, same, #texts, count)
end

---@param name string
---@param what string
---@param ours torch.Tensor
---@param theirs torch.Tensor
---@param mask? torch.Tensor
local function compareOutputs(name, what, ours, theirs, mask)
  local gaps = (ours - theirs):abs()
  local worst = (mask and gaps:max(3):cmul(mask:float()) or gaps):max()
  report(worst <= LOGIT_TOLERANCE, "%s: %s differ by at most %.1e", name, what, worst)
end

local checks = {}

---Compares a model's tokens, and its output for the samples as a padded batch.
---@param name string
---@param from string
---@param task table
---@return table<string, torch.Tensor> theirs
---@return table batch
---@return gt.pretrained.Tokenizer tokenizer
local function checkText(name, from, task)
  local files = { "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json" }
  local tokenizer = gt.pretrained.tokenizer(from)
  task.kind, task.model, task.texts, task.batch =
    "text", gather(from, files), textsToTokenize(), TEXTS
  local theirs, batch = python(task), tokenizer:batch(TEXTS)
  compareTokens(name, tokenizer, task.texts, theirs)
  local output = gt.pretrained.model(from, { head = task.head }):forward(batch)
  compareOutputs(
    name,
    task.head == "none" and "hidden states" or "logits",
    output,
    theirs.output,
    batch.mask
  )
  return theirs, batch, tokenizer
end

function checks.smollm2()
  local from = "HuggingFaceTB/SmolLM2-135M-Instruct"
  local theirs, _, tokenizer =
    checkText("smollm2", from, { head = "causalLM", chat = CHAT, tokens = NEW_TOKENS })
  local prompt = tokenizer:encodeChat(CHAT)
  report(
    prompt:equal(theirs.chat + 1),
    "smollm2: the chat template gives %d tokens",
    prompt:size(1)
  )
  local reply =
    tokenizer:decode(gt.pretrained.model(from):generate(prompt, { tokens = NEW_TOKENS }))
  local agrees = reply == tokenizer:decode(theirs.reply + 1, { special = false })
  report(
    agrees,
    "smollm2: %s greedy reply: %s",
    agrees and "the same" or "another",
    json.encode(reply)
  )
end

function checks.minilm()
  local from = "sentence-transformers/all-MiniLM-L6-v2"
  local theirs, batch = checkText("minilm", from, { head = "none" })
  compareOutputs(
    "minilm",
    "sentence embeddings",
    gt.pretrained.model(from):forward(batch),
    theirs.pooled
  )
end

function checks.bert()
  checkText("bert", "google-bert/bert-base-uncased", { head = "none" })
end

function checks.roberta()
  checkText("roberta", "FacebookAI/roberta-base", { head = "none" })
end

function checks.vit()
  local files = { "config.json", "model.safetensors", "preprocessor_config.json" }
  local folder, picture =
    gather("google/vit-base-patch16-224", files), torch.ByteTensor(3, 375, 500):random(0, 255)
  local prepared, batch =
    gt.pretrained.preprocessor(folder)(picture), torch.FloatTensor(2, 3, 224, 224):normal()
  batch[1] = prepared
  local theirs = python({ kind = "vit", model = folder }, { picture = picture, batch = batch })
  compareOutputs("vit", "logits", gt.pretrained.model(folder):forward(batch), theirs.logits)
  local levels = (prepared - theirs.prepared):abs():max() * 255 * 0.5
  report(levels < 1.5, "vit: a prepared picture differs by at most %.2f of 255 levels", levels)
end

function checks.gpt2()
  local folder =
    gather("openai-community/gpt2", { "config.json", "model.safetensors", "tokenizer.json" })
  local texts, tokenizer = textsToTokenize(), gt.pretrained.tokenizer(folder)
  local task =
    { kind = "gpt2", model = folder, texts = texts, prompt = PROMPT, tokens = NEW_TOKENS }
  task.scored = torch.range(2, #TEXTS + 1):long():totable() -- the samples
  local theirs = python(task)
  compareTokens("gpt2", tokenizer, texts, theirs)

  local model, continued = gt.pretrained.model(folder), theirs.continued + 1
  local new =
    model:generate(tokenizer:encode(PROMPT):totable(), { tokens = NEW_TOKENS, temperature = 0 })
  local agrees = PROMPT .. tokenizer:decode(new) == tokenizer:decode(continued)
  report(
    agrees,
    "gpt2: %s greedy continuation of %d tokens",
    agrees and "the same" or "another",
    #new
  )
  local sequences = { continued }
  for _, i in ipairs(task.scored) do
    sequences[#sequences + 1] = theirs["text " .. i] + 1
  end
  compareGptLogits(model, sequences, theirs)
end

---@param name string
local function checkResnet(name)
  local folder = gather("timm/" .. name .. ".a1_in1k", { "config.json", "model.safetensors" })
  local picture = torch.ByteTensor(3, 375, 500):random(0, 255)
  local prepared = gt.pretrained.preprocessor(folder)(picture)
  local batch = torch.FloatTensor(2, 3, 224, 224):normal()
  batch[1] = prepared
  local theirs = python({ kind = "resnet", model = folder }, { picture = picture, batch = batch })
  local worst = (gt.pretrained.model(folder):forward(batch) - theirs.logits):abs():max()
  report(worst <= LOGIT_TOLERANCE, "%s: logits differ by at most %.1e", name, worst)
  -- Pillow rounds to bytes after each of its two passes. 0.229 is the largest deviation.
  local levels = (prepared - theirs.prepared):abs():max() * 255 * 0.229
  report(levels < 1.5, "%s: a prepared picture differs by at most %.2f of 255 levels", name, levels)
end

function checks.resnet18()
  checkResnet("resnet18")
end

function checks.resnet50()
  checkResnet("resnet50")
end

---@param model any a gt.nn.GPT
---@param batches torch.Tensor steps x sequences x tokens
---@param task table
---@return torch.Tensor losses
local function train(model, batches, task)
  -- As in PyTorch, the optimiser starts from the float weights and not from their rounding.
  local state = { master = model:float():getParameters():clone() }
  model:type(opt.cpu and "torch.BFloat16Tensor" or "torch.CudaBFloat16Tensor")
  local parameters, gradients = model:getParameters()
  local groups = { { parameters = gt.nn.vectors(model), weightDecay = 0 } }
  local config, losses =
    { weightDecay = task.decay, groups = groups }, torch.FloatTensor(#task.rates)
  for step, rate in ipairs(task.rates) do
    local batch = opt.cpu and batches[step] or batches[step]:cudaLong()
    local example = { batch:sub(1, -1, 1, -2):contiguous(), batch:sub(1, -1, 2, -1):contiguous() }
    config.learningRate = rate
    optim.adamw(function()
      gradients:zero()
      local loss = model:forward(example)
      model:backward(example)
      gt.clipGradNorm(gradients, task.clip)
      losses[step] = loss[1]
      return loss, gradients
    end, parameters, config, state)
  end
  return losses
end

---@return string text made-up words, the nth commonest of which is drawn 1/n as often as the first
local function madeUpText()
  local words = {}
  for i = 1, 2000 do
    local letters = torch.ByteTensor(torch.random(2, 8)):random(("a"):byte(), ("z"):byte())
    words[i] = letters:storage():string()
  end
  local drawn = torch.multinomial(torch.range(1, #words):cinv(), 40000, true):totable()
  for i, word in ipairs(drawn) do
    drawn[i] = words[word]
  end
  return table.concat(drawn, " ")
end

---@param losses torch.Tensor
---@param reference torch.Tensor
---@return number share of the reference
---@return integer step
local function widestGap(losses, reference)
  local gap, step = torch.cdiv(losses, reference):add(-1):abs():max(1)
  return gap[1], step[1]
end

function checks.training()
  local steps, batch, context, width, depth = 50, 16, 256, 256, 4
  if opt.cpu then
    batch, context, width, depth = 4, 32, 64, 2
  else
    require("cunn")
  end
  local tokenizer = gt.pretrained.byteTokenizer()
  local windows = tokenizer:encode(madeUpText()):unfold(1, context + 1, 1)
  local starts = torch.LongTensor(steps * batch):random(1, windows:size(1))
  local batches = windows:index(1, starts):view(steps, batch, context + 1)
  local model = gt.nn.GPT({
    vocabulary = tokenizer.size,
    context = context,
    width = width,
    heads = 4,
    depth = depth,
  })
  local task =
    { kind = "training", model = scratch.name .. "/small", decay = 0.1, clip = 1, rates = {} }
  task.device = opt.cpu and "cpu" or "cuda"
  local rateAt = gt.schedule.cosine({ rate = 6e-4, floor = 6e-5, warmup = 10, steps = steps })
  for step = 1, steps do
    task.rates[step] = rateAt(step)
  end
  gt.pretrained.save(task.model, model, tokenizer)
  local theirs, ours = python(task, { batches = batches - 1 }), train(model, batches, task)
  local worst, step = widestGap(ours, theirs.bfloat16)
  local line = "training: the losses differ by at most %.2f%%, at step %d of %d"
  report(worst <= LOSS_TOLERANCE, line, 100 * worst, step, steps)
  line = "note  training: the loss falls from %.3f to %.3f, and in PyTorch from %.3f to %.3f"
  print(line:format(ours[1], ours[steps], theirs.bfloat16[1], theirs.bfloat16[steps]))
  worst, step = widestGap(theirs.bfloat16, theirs.float)
  line = "note  training: PyTorch's bfloat16 differs from its float by at most %.2f%%, at step %d"
  print(line:format(100 * worst, step))
end

for _, name in ipairs(opt.checks[1] and opt.checks or json.keys(checks)) do
  lapp.assert(checks[name], "there is no check called " .. name)
  torch.manualSeed(1)
  checks[name]()
end
os.exit(failures == 0, true)
