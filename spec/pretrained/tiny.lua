-- Tiny made-up models in Hugging Face's layout.

local gt = require("gt")
local json = require("gtrun.base.json")
local scratch = require("spec.lua.scratch")

local tiny = { FIXTURES = debug.getinfo(1, "S").source:match("^@(.*)/") .. "/fixtures" }

-- The vocabulary of the byte tokenizer.
function tiny.byteIds()
  return json.decode(gt.pretrained.byteTokenizer().files.contents["vocab.json"])
end

-- A folder of these files, which goes when it is closed. A table becomes JSON or safetensors.
function tiny.folder(files)
  local name = scratch.directory()
  for file, contents in pairs(files) do
    paths.mkdir(paths.dirname(name .. "/" .. file))
    if file:find("%.safetensors$") and type(contents) == "table" then
      gt.io.writeSafetensors(name .. "/" .. file, contents)
    else
      local text = type(contents) == "table" and json.encode(contents) or contents
      assert(require("pl.utils").writefile(name .. "/" .. file, text, true))
    end
  end
  return setmetatable({ name = name }, {
    __close = function()
      assert(paths.rmall(name, "yes"))
    end,
  })
end

-- Fills weights with numbers that depend only on the name and the position, so that Python can load
-- the same ones.
local function maker(weights)
  return function(name, scale, shift, ...)
    local tensor, phase = torch.DoubleTensor(...), 0
    for i = 1, #name do
      phase = phase + i * name:byte(i)
    end
    local count = tensor:nElement()
    tensor:copy(torch.range(1, count):pow(2):mul(0.37):add(phase):sin())
    weights[name] = tensor:mul(scale):add(shift):float()
  end
end

function tiny.resnet(architecture)
  local weights, bottleneck, channels = {}, architecture == "resnet50", { 4, 6, 6, 8 }
  local make, planes = maker(weights), 64
  local function pair(convolution, norm, outputs, inputs, side)
    make(convolution .. ".weight", 2 / side / math.sqrt(inputs), 0, outputs, inputs, side, side)
    for field, shift in pairs({ weight = 1, bias = 0.1, running_mean = 0, running_var = 1 }) do
      make(norm .. "." .. field, 0.3, shift, outputs)
    end
    weights[norm .. ".num_batches_tracked"] = torch.LongTensor({ 9 })
  end
  pair("conv1", "bn1", planes, 3, 7)
  for stage, width in ipairs(channels) do
    for block = 0, stage == 2 and 1 or 0 do
      local prefix, outputs =
        ("layer%d.%d."):format(stage, block), bottleneck and 4 * width or width
      pair(prefix .. "conv1", prefix .. "bn1", width, planes, bottleneck and 1 or 3)
      pair(prefix .. "conv2", prefix .. "bn2", width, width, 3)
      if bottleneck then
        pair(prefix .. "conv3", prefix .. "bn3", outputs, width, 1)
      end
      if block == 0 then
        pair(prefix .. "downsample.0", prefix .. "downsample.1", outputs, planes, 1)
      end
      planes = outputs
    end
  end
  make("fc.weight", 0.5, 0, 3, planes)
  make("fc.bias", 0.5, 0, 3)
  local config = {
    architecture = architecture,
    num_classes = 3,
    model_args = { layers = { 1, 2, 1, 1 }, channels = channels },
    pretrained_cfg = { input_size = { 3, 40, 40 }, crop_pct = 0.9, interpolation = "bicubic" },
  }
  return { ["config.json"] = config, ["model.safetensors"] = weights }
end

function tiny.gpt2(prefix)
  local weights, width = {}, 16
  local make = maker(weights)
  local function layer(name, inputs, outputs)
    if inputs then
      make(name .. ".weight", 0.4, 0, inputs, outputs)
    else
      make(name .. ".weight", 0.3, 1, outputs)
    end
    make(name .. ".bias", 0.1, 0, outputs)
  end
  make("wte.weight", 0.5, 0, 257, width)
  make("wpe.weight", 0.5, 0, 24, width)
  for _, block in ipairs({ "h.0.", "h.1." }) do
    layer(block .. "ln_1", nil, width)
    layer(block .. "attn.c_attn", width, 3 * width)
    layer(block .. "attn.c_proj", width, width)
    layer(block .. "ln_2", nil, width)
    layer(block .. "mlp.c_fc", width, 4 * width)
    layer(block .. "mlp.c_proj", 4 * width, width)
    weights[block .. "attn.bias"] = torch.FloatTensor(1, 1, 24, 24):fill(1)
  end
  layer("ln_f", nil, width)
  local named = {}
  for name, tensor in pairs(weights) do
    named[(prefix or "") .. name] = tensor
  end
  local config = {
    model_type = "gpt2",
    vocab_size = 257,
    n_positions = 24,
    n_embd = width,
    n_head = 2,
    n_layer = 2,
  }
  return {
    ["config.json"] = config,
    ["model.safetensors"] = named,
    ["vocab.json"] = tiny.byteIds(),
    ["merges.txt"] = "#version: 0.2\n",
  }
end

-- A smooth picture with values from 0.1 to 0.9.
function tiny.picture(height, width)
  local rows, columns =
    torch.range(1, 3 * height):mul(0.21):sin(), torch.range(1, width):mul(0.4):cos()
  return torch.ger(rows, columns):mul(0.4):add(0.5):view(3, height, width):float()
end

return tiny
