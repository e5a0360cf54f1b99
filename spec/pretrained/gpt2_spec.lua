local gt = require("gt")
local refuses = require("spec.support.refuses")
local support = require("spec.support")
local tiny = require("spec.pretrained.tiny")

-- What transformers 5 computes from the same folder for "Hello": three columns of the logits.
local HELLO, COLUMNS =
  torch.LongTensor({ { 73, 102, 109, 109, 112 } }), torch.LongTensor({ 1, 101, 257 })
local LOGITS = {
  { -1.323895, 1.373274, -1.491122 },
  { -1.621583, 1.733653, -0.932917 },
  { -0.635645, 1.461366, -1.036672 },
  { -1.835419, 0.023036, -0.798907 },
  { 0.599514, -0.961562, -1.043564 },
}

local function load(files, options)
  local folder <close> = tiny.folder(files)
  return (gt.pretrained.model(folder.name, options))
end

local function logitsOf(model)
  return model:forward(HELLO)[1]:index(2, COLUMNS)
end

describe("a pretrained GPT-2", function()
  it("gives transformers' logits, with either naming of the weights", function()
    assert.all_close(LOGITS, logitsOf(load(tiny.gpt2())), 1e-5)
    assert.all_close(LOGITS, logitsOf(load(tiny.gpt2("transformer."), { dropout = 0.5 })), 1e-5)
  end)

  it("reads an output matrix of its own", function()
    local files = tiny.gpt2()
    local weights = files["model.safetensors"]
    files["config.json"].tie_word_embeddings = false
    refuses("lacks the weight 'lm_head.weight', of size 257x16", load, files)
    weights["lm_head.weight"] = weights["wte.weight"] * 2
    assert.all_close(torch.Tensor(LOGITS) * 2, logitsOf(load(files)), 1e-5)
    files["config.json"].tie_word_embeddings = true
    refuses("has the weight 'lm_head.weight', for which", load, files)
  end)

  it("names a weight that is missing, transposed or left over", function()
    local files = tiny.gpt2()
    local weights, config = files["model.safetensors"], files["config.json"]
    config.n_layer = 3
    refuses("lacks the weight 'h.2.ln_1.weight'", load, files)
    config.n_layer = 1
    refuses("has the weight 'h.1.attn.c_attn.bias' and 11 more", load, files)
    weights["h.0.mlp.c_fc.weight"] = weights["h.0.mlp.c_fc.weight"]:t()
    refuses("'h.0.mlp.c_fc.weight' to be 16x64 floating-point numbers, got a 64x16", load, files)
  end)

  it("refuses settings that would give other numbers", function()
    for key, value in pairs({ activation_function = "relu", scale_attn_weights = false, n_head = 3 }) do
      local files = tiny.gpt2()
      files["config.json"][key] = value
      refuses(key, load, files)
    end
  end)

  for _, target in ipairs(support.targets()) do
    it("comes back from a folder that it wrote as a " .. target.name, function()
      local model, folder <close> = load(tiny.gpt2()):type(target.type), tiny.folder({})
      local name, parameters = folder.name .. "/new", model:getParameters()
      gt.pretrained.save(name, model, gt.pretrained.byteTokenizer())
      local again, config = gt.pretrained.model(name)
      assert.is_true(parameters:float():equal((again:getParameters())))
      assert.equal(256, config.eos_token_id)
      assert.same({ 98, 257 }, gt.pretrained.tokenizer(name):encode("a<|endoftext|>"):totable())
    end)
  end

  it("keeps another width of the feed-forward layers", function()
    local model =
      gt.nn.GPT({ vocabulary = 257, context = 5, width = 4, heads = 1, depth = 1, hidden = 7 })
    local folder <close> = tiny.folder({})
    gt.pretrained.save(folder.name, model)
    assert.all_close(logitsOf(model), logitsOf(gt.pretrained.model(folder.name)), 1e-5)
  end)

  it("saves nothing else", function()
    local other =
      gt.nn.GPT({ vocabulary = 2, width = 4, heads = 1, depth = 1, activation = nn.ReLU() })
    refuses(
      "the nearest, gpt2, has no place for its activation",
      gt.pretrained.save,
      "unused",
      other
    )
    refuses(
      "expected a gt.nn.GPT or a pretrained transformer, got a nn.Linear",
      gt.pretrained.save,
      "unused",
      nn.Linear(1, 1)
    )
    local model = load(tiny.gpt2())
    model:get(1):insert(nn.Linear(16, 16), 3)
    refuses("no longer has GPT-2's layers", gt.pretrained.save, "unused", model)
  end)
end)
