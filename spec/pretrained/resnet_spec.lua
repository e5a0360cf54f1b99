local pretrained = require("gt").pretrained
local refuses = require("spec.support.refuses")
local support = require("spec.support")
local tiny = require("spec.pretrained.tiny")

-- What timm 1.0 computes from the same folders and picture.
local LOGITS = {
  resnet18 = { 4.500551, -0.969369, 1.361563 },
  resnet50 = { 3.868196, -37.163151, -47.967270 },
}

local function load(files, reader)
  local folder <close> = tiny.folder(files)
  return (reader or pretrained.model)(folder.name)
end

describe("a pretrained ResNet", function()
  for _, target in ipairs(support.targets()) do
    for architecture, logits in pairs(target.kind == "Float" and LOGITS or {}) do
      it("gives timm's logits as a " .. architecture .. " on " .. target.name, function()
        local model, picture = load(tiny.resnet(architecture)), target.tensor(tiny.picture(70, 50))
        assert.all_close(logits, model:type(target.type):forward(picture), 1e-4)
        assert.all_close({ logits }, model:forward(picture:view(1, 3, 70, 50)), 1e-4)
      end)
    end
  end

  it("leaves the default type and the random numbers alone, also when it fails", function()
    local files, state = tiny.resnet("resnet18"), torch.getRNGState()
    assert.equal("torch.FloatTensor", load(files):get(1).weight:type())
    files["model.safetensors"]["fc.bias"] = nil
    refuses("model.safetensors lacks the weight 'fc.bias', of size 3", load, files)
    assert.equal("torch.DoubleTensor", torch.getdefaulttensortype())
    assert.is_true(state:equal(torch.getRNGState()))
  end)

  it("names a weight that is misshapen, of integers or left over", function()
    for message, change in pairs({
      ["'conv1.weight' to be 64x3x7x7 floating-point numbers, got a 3x64x7x7 "] = {
        "conv1.weight",
        torch.FloatTensor(3, 64, 7, 7):zero(),
      },
      ["'fc.bias' to be 3 floating-point numbers, got a 3 torch.CharTensor"] = {
        "fc.bias",
        torch.CharTensor(3):zero(),
      },
      ["has the weight 'layer1.1.conv1.weight', for which config.json has no place"] = {
        "layer1.1.conv1.weight",
        torch.ones(1),
      },
    }) do
      local files = tiny.resnet("resnet18")
      files["model.safetensors"][change[1]] = change[2]
      refuses(message, load, files)
    end
  end)

  it("reads shards, of any floating type", function()
    local files, map = tiny.resnet("resnet18"), {}
    files["a.safetensors"], files["b.safetensors"] = {}, {}
    for name, tensor in pairs(files["model.safetensors"]) do
      map[name] = name:find("^layer") and "a.safetensors" or "b.safetensors"
      files[map[name]][name] = name:find("^fc") and tensor:double() or tensor
    end
    files["model.safetensors"], files["model.safetensors.index.json"] = nil, { weight_map = map }
    assert.all_close(LOGITS.resnet18, load(files):forward(tiny.picture(70, 50)), 1e-4)
    assert.equal("torch.DoubleTensor", load(files, pretrained.weights)["fc.bias"]:type())
    map["fc.bias"] = "a.safetensors"
    refuses("puts the weight 'fc.bias' in a.safetensors, which lacks it", load, files)
    map["fc.bias"] = "../a.safetensors"
    refuses("the file of 'fc.bias' to be a relative name", load, files)
  end)

  it("says what is wrong with a folder", function()
    local config = { architecture = "resnet18" }
    for message, files in pairs({
      ["has no config.json"] = {},
      ["has no model.safetensors; convert its"] = {
        ["config.json"] = config,
        ["pytorch_model.bin"] = "",
      },
      ["Git LFS pointer"] = { ["config.json"] = config, ["model.safetensors"] = "version https://" },
      ["expected one JSON object in "] = { ["config.json"] = '{"architecture": ' },
      ["config.json; it is empty"] = { ["config.json"] = "" },
      ["got 't5'; gt.pretrained.weights"] = {
        ["config.json"] = '\u{feff}{"model_type": "t5"}\r\n',
      },
      ["model_args: unknown option 'output_stride'"] = {
        ["config.json"] = { architecture = "resnet18", model_args = { output_stride = 8 } },
      },
    }) do
      refuses(message, load, files)
    end
  end)
end)

describe("gt.pretrained.preprocessor", function()
  local function preprocessor(changes)
    local config = tiny.resnet("resnet18")["config.json"]
    require("pl.tablex").update(config.pretrained_cfg, changes or {})
    return load({ ["config.json"] = config }, pretrained.preprocessor)
  end

  for filter, expected in pairs({ -- from Pillow's resize, cut and normalised
    bicubic = { 0.26453114, 0.3162638, -0.80396396 },
    bilinear = { 0.24781398, 0.32485572, -0.7697622 },
  }) do
    it("scales as Pillow's " .. filter .. " filter does", function()
      local input = preprocessor({ interpolation = filter })(tiny.picture(70, 50))
      assert.same({ 3, 40, 40 }, input:size():totable())
      assert.all_close(expected, { input[1][1][1], input[1][18][23], input[1][40][40] }, 1e-5)
    end)
  end

  it("takes grey, an alpha plane, bytes and a single pixel", function()
    local preprocess = preprocessor({ mean = { 0, 0.1, 0.2 }, std = { 1, 0.5, 2 } })
    local expected = torch.Tensor({ 0.2, 0.2, 0 }):view(3, 1, 1):expand(3, 40, 40)
    local withAlpha = torch.Tensor(4, 9, 90):fill(0.2)
    withAlpha[4] = 1
    for _, picture in ipairs({
      torch.Tensor(1, 1):fill(0.2),
      torch.ByteTensor(2, 7, 5):fill(51),
      withAlpha,
    }) do
      assert.all_close(expected, preprocess(picture), 1e-5)
    end
  end)

  it("refuses what is no image", function()
    refuses("1 or 3 planes x height x width, got a 50x50x3", preprocessor(), torch.zeros(50, 50, 3))
    refuses("got values from 0 to 255", preprocessor(), torch.Tensor({ { 0, 255 } }))
    refuses("a mean and a std for each plane", preprocessor, { mean = { 0 } })
  end)
end)

describe("a pretrained ResNet with new classes", function()
  it("loads in place, and trains only its new layer when it is frozen", function()
    local folder <close> = tiny.folder(tiny.resnet("resnet18"))
    local options = { device = "cuda", type = "half", classes = 5, frozen = true }
    local model = require("gt").pretrained.model(folder.name, options)
    local _, gradients, names = model:namedParameters()
    assert.same({ "conv1.weight", "bn1.weight" }, { names[1], names[2] })
    assert.same({ "fc.bias", "fc.weight" }, require("gtrun.base.json").keys(gradients))
    model:training()
    model(torch.CudaHalfTensor(2, 3, 8, 8):fill(1), torch.CudaHalfTensor(2, 5):fill(1))
    assert.all_close({ 2, 2, 2, 2, 2 }, gradients["fc.bias"])
  end)
end)
