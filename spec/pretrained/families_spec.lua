-- Each family and head against transformers and peft. fixtures/make_models.py saved the models.

local gt = require("gt")
local json = require("gtrun.base.json")
local precision = require("gtrun.base.precision")
local refuses = require("spec.support.refuses")
local support = require("spec.support")
local tiny = require("spec.pretrained.tiny")

local MODELS = tiny.FIXTURES .. "/models/"
local CASES = {}
for name in paths.iterdirs(MODELS) do
  CASES[#CASES + 1] = name
end
table.sort(CASES)

-- The blocks have specs of their own in every type.
local TARGETS = require("pl.tablex").filter(support.targets(), function(target)
  local onGpu = target.type:find("Cuda") and not target.name:find("host")
  return onGpu or target.type == "torch.FloatTensor" or target.type == "torch.CudaHalfTensor"
end)

local function load(name, options)
  options = options or {}
  options.adapter = name:find("-lora$") and MODELS .. name or nil
  options.head = options.head or name:find("masked") and "maskedLM" or nil
  return gt.pretrained.model(MODELS .. name:gsub("%-lora$", ""), options)
end

local function expectedOf(name, class)
  local saved = gt.io.readSafetensors(MODELS .. name .. "/expected.safetensors")
  saved.input = saved.pixel_values and saved.pixel_values:type(class or "torch.FloatTensor")
    or {
      tokens = saved.input_ids + 1,
      mask = saved.attention_mask,
      types = saved.token_type_ids and saved.token_type_ids + 1,
    }
  return saved
end

-- What a model gives at padding means nothing.
local function checkOutput(expected, model, tolerance)
  local real = expected.cotangent:ne(0):float()
  local output = model:forward(expected.input):float()
  assert.all_close(torch.cmul(expected.output, real), torch.cmul(output, real), tolerance or 1e-4)
end

-- A checksum of each gradient, in the order of the names in the file.
local function checksums(model)
  local _, gradients = model:namedParameters()
  for name, tensor in pairs(model.origin.spare) do
    gradients[name] = tensor:clone():zero()
  end
  return require("pl.tablex").imap(function(name)
    local gradient = gradients[name]:double():contiguous()
    return gradient:view(-1):dot(torch.range(1, gradient:nElement()):sin())
  end, json.keys(gradients))
end

local function checkGradients(name, expected, model, tolerance)
  model:zeroGradParameters()
  local gradOutput = expected.cotangent:typeAs(model.output)
  -- As a criterion's may be, a half gradient is made too small to survive without its scale.
  local exponent = model:type():find("Half") and 20 or 0
  model:backward(expected.input, precision.declare(gradOutput, exponent), 2 ^ exponent)
  local ours, theirs = torch.Tensor(checksums(model)), expected.gradients:double()
  if name == "vit-classes-lora" then -- peft has other names, and so another order
    ours, theirs = ours:sort(), theirs:sort()
  end
  assert.all_close(theirs, ours, tolerance)
end

describe("a pretrained transformer", function()
  for _, name in ipairs(CASES) do
    for _, target in ipairs(TARGETS) do
      local narrow = target.type:find("Half") or target.type:find("BFloat16")
      it(
        ("%s gives transformers' output and gradients as a %s"):format(name, target.name),
        function()
          local model, expected = load(name, { type = target.type }), expectedOf(name, target.type)
          local tolerance = target.type:find("BFloat16") and 0.15 or narrow and 0.02 or 1e-4
          assert.equal(target.type, model:type())
          checkOutput(expected, model, tolerance)
          checkGradients(name, expected, model, tolerance)
        end
      )
    end

    it(name .. " comes back from a folder that it wrote", function()
      local folder <close> = tiny.folder({})
      local model = load(name)
      model:getParameters()
      gt.pretrained.save(folder.name, model)
      local head = name:find("masked") and "maskedLM" or nil
      checkOutput(expectedOf(name), (gt.pretrained.model(folder.name, { head = head })))
      if not name:find("lora") then
        assert.same(
          json.keys(gt.pretrained.weights(MODELS .. name)),
          json.keys(gt.pretrained.weights(folder.name))
        )
      end
    end)
  end

  local function changed(name, changes, more)
    local files = more or {}
    local config = json.decode(require("pl.utils").readfile(MODELS .. name .. "/config.json"))
    files["config.json"] = require("pl.tablex").update(config, changes)
    files["model.safetensors"] = gt.pretrained.weights(MODELS .. name)
    return tiny.folder(files)
  end

  local function loadChanged(name, changes, more, options)
    local folder <close> = changed(name, changes, more)
    return (gt.pretrained.model(folder.name, options))
  end

  it("reads the older form of rotary scaling", function()
    local scaling =
      { rope_type = "llama3", factor = 4, low_freq_factor = 0.5, high_freq_factor = 2 }
    scaling.original_max_position_embeddings = 8
    local older = { rope_parameters = json.null, rope_theta = 50, rope_scaling = scaling }
    checkOutput(expectedOf("llama"), loadChanged("llama", older))
  end)

  it("refuses by name a setting that it does not implement", function()
    refuses(
      "expected rope_type to be",
      loadChanged,
      "llama",
      { rope_scaling = { type = "dynamic" } }
    )
    refuses(
      "unknown option 'mscale'",
      loadChanged,
      "llama",
      { rope_scaling = { type = "yarn", mscale = 2 } }
    )
    refuses("quantization_config", loadChanged, "llama", { quantization_config = { bits = 4 } })
    refuses("expected hidden_act to be", loadChanged, "qwen2", { hidden_act = "mish" })
    refuses(
      "position_embedding_type",
      loadChanged,
      "bert",
      { position_embedding_type = "relative_key" }
    )
    refuses("is_decoder", loadChanged, "bert", { is_decoder = true })
    refuses("got 't5'", loadChanged, "bert", { model_type = "t5" })
    refuses(
      "is no multiple of num_key_value_heads",
      loadChanged,
      "llama",
      { num_key_value_heads = 3 }
    )
    local other = { architectures = { "BertForMultipleChoice" } }
    refuses("has the weight 'classifier.bias'", loadChanged, "bert-classes", other)
    refuses("BertForCausalLM is not implemented", load, "bert", { head = "causalLM" })
    refuses("give the option classes", load, "bert", { head = "token" })
    refuses("expected type to be", load, "bert", { type = "int8" })
  end)

  it("gives hidden states without its head, and takes a new classifier", function()
    local input = expectedOf("bert").input
    assert.same(
      { 2, 7, 8 },
      gt.pretrained.model(MODELS .. "bert-masked"):forward(input):size():totable()
    )
    for _, name in ipairs({ "bert", "bert-masked", "bert-classes", "roberta-masked", "qwen2" }) do
      local model, folder <close> =
        load(name, { head = "sequence", classes = { "no", "yes" } }), tiny.folder({})
      local logits = model:forward(input):clone()
      assert.same({ 2, 2 }, logits:size():totable())
      gt.pretrained.save(folder.name, model)
      assert.all_close(logits, gt.pretrained.model(folder.name):forward(input), 1e-6)
      assert.same({ "no", "yes" }, gt.pretrained.labels(folder.name))
    end
    checkOutput(expectedOf("bert-classes"), (load("bert-classes", { classes = 3 })))
  end)

  it(
    "leaves the generator and the default type alone, and loads frozen with no gradients",
    function()
      local state, default = torch.getRNGState(), torch.getdefaulttensortype()
      local model = load("llama", { type = "bfloat16", frozen = true })
      assert.is_true(state:equal(torch.getRNGState()))
      assert.equal(default, torch.getdefaulttensortype())
      model:apply(function(layer)
        assert.is_nil(layer.gradWeight)
      end)
      local _, gradients = load("vit", { classes = 2, frozen = true }):namedParameters()
      assert.same({ "classifier.bias", "classifier.weight" }, json.keys(gradients))
    end
  )

  it("pools as sentence-transformers does, and saves that", function()
    local function sentences(pooling, third)
      local modules = {
        { type = "sentence_transformers.models.Transformer", path = "" },
        { type = "sentence_transformers.models.Pooling", path = "1_Pooling" },
        third and { type = "sentence_transformers.models." .. third, path = "2" },
      }
      return loadChanged(
        "bert",
        {},
        { ["modules.json"] = modules, ["1_Pooling/config.json"] = pooling }
      )
    end
    local expected, folder <close> = expectedOf("bert"), tiny.folder({})
    local short = expected.output[2]:narrow(1, 1, 4)
    local model = sentences({ pooling_mode_mean_tokens = true }, "Normalize")
    gt.pretrained.save(folder.name, model)
    local mean = short:mean(1)[1]
    assert.all_close(
      mean / mean:norm(),
      gt.pretrained.model(folder.name):forward(expected.input)[2],
      1e-5
    )
    model = sentences({ pooling_mode = { "max", "cls" } })
    assert.all_close(torch.cat(short:max(1)[1], short[1]), model:forward(expected.input)[2], 1e-5)
    refuses("models.Dense is not implemented", sentences, { pooling_mode = "mean" }, "Dense")
  end)

  it("takes the defaults of generate from generation_config.json, and saves them", function()
    local config =
      { do_sample = true, temperature = 0.5, eos_token_id = { 2, 4 }, repetition_penalty = 1.5 }
    local model, folder <close> =
      loadChanged("llama", {}, { ["generation_config.json"] = config }), tiny.folder({})
    local expected =
      { temperature = 0.5, topK = 50, topP = 1, stop = { 3, 5 }, repetitionPenalty = 1.5 }
    gt.pretrained.save(folder.name, model)
    assert.same(expected, gt.pretrained.model(folder.name).generation)
    assert.same({ temperature = 0, stop = { 3 } }, load("llama").generation)
    model = loadChanged("llama", {}, { ["generation_config.json"] = { max_length = 5 } })
    assert.equal(3, #model:generate({ 1, 2 }))
    model = loadChanged("llama", {}, { ["generation_config.json"] = { num_beams = 4 } })
    refuses("unknown option 'num_beams'", model.generate, model, { 1 })
  end)

  it("saves a gt.nn.GPT as the family that has its options", function()
    local tokens = expectedOf("llama").input.tokens
    for family, options in pairs({
      llama = { keyHeads = 1, rotary = { base = 9, scaling = "linear", factor = 2 } },
      mistral = { window = 3, tied = false },
      qwen2 = { qkvBias = true, window = { false, 2 } },
      qwen3 = { headNorm = true, headSize = 6 },
    }) do
      local common = {
        vocabulary = 11,
        width = 8,
        heads = 2,
        depth = 2,
        norm = "rms",
        gated = true,
        bias = false,
        rotary = true,
      }
      local model, folder <close> =
        gt.nn.GPT(require("pl.tablex").update(common, options)):float(), tiny.folder({})
      model:reset(0.5)
      gt.pretrained.save(folder.name, model)
      local again, config = gt.pretrained.model(folder.name)
      assert.equal(family, config.model_type)
      assert.all_close(model:forward(tokens), again:forward(tokens), 1e-6)
    end
  end)

  it("follows preprocessor_config.json, or refuses it", function()
    local function preprocessor(config)
      local folder <close> = changed("vit", {}, { ["preprocessor_config.json"] = config })
      gt.pretrained.save(folder.name .. "/saved", (gt.pretrained.model(folder.name)))
      return gt.pretrained.preprocessor(folder.name .. "/saved")
    end
    local input = preprocessor({ size = { height = 4, width = 6 }, image_std = { 0.5, 0.25, 1 } })(
      torch.ones(3, 9, 7)
    )
    assert.all_close(torch.Tensor({ 1, 2, 0.5 }):view(3, 1, 1):expand(3, 4, 6), input, 1e-6)
    refuses(
      "expected image_processor_type",
      preprocessor,
      { image_processor_type = "CLIPImageProcessor" }
    )
    refuses("has no preprocessor_config.json", gt.pretrained.preprocessor, MODELS .. "bert")
  end)
end)

describe("saved adapters", function()
  it("merge into a model that gives the same, and is saved whole", function()
    local model, folder <close> = load("llama-lora"), tiny.folder({})
    gt.pretrained.save(folder.name, model)
    gt.nn.mergeLoRA(model)
    checkOutput(expectedOf("llama-lora"), model)
    refuses("holds adapters", gt.pretrained.save, folder.name, model)
    refuses("weights that no folder holds", gt.pretrained.save, "unused", gt.nn.addLoRA(model))
  end)

  it("keep a new classifier with its labels", function()
    local model, folder <close> =
      load("roberta-masked", { head = "sequence", classes = { "a", "b", "c" } }), tiny.folder({})
    gt.nn.addLoRA(model):getParameters():normal(0, 0.3)
    gt.pretrained.save(folder.name, model)
    local input = expectedOf("roberta-masked").input
    assert.all_close(model:forward(input), gt.pretrained.model(folder.name):forward(input), 1e-6)
    assert.same({ "a", "b", "c" }, gt.pretrained.labels(folder.name))
  end)

  it("are refused by name if they are of another kind", function()
    local folder <close> =
      tiny.folder({ ["adapter_config.json"] = { peft_type = "LORA", use_dora = true } })
    refuses("the setting use_dora is not implemented", gt.pretrained.model, folder.name)
    local options = { adapter = MODELS .. "gpt2-lora" }
    refuses(
      "an adapter for none of this model's layers",
      gt.pretrained.model,
      MODELS .. "llama",
      options
    )
  end)
end)
