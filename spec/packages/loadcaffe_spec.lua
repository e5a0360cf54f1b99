local caffe = require("spec.support.caffe")
local loadcaffe = require("loadcaffe")
local refuses = require("spec.support.refuses")
local scratch = require("spec.lua.scratch")
require("spec.support")

local message, weights = caffe.message, caffe.weights

local PROTOTXT = [[
name: "tiny" # a comment with a brace {
layer { name: "data" type: "Input" top: "data" input_param { shape { dim: [1, 2, 5, 5] } } }
layer {
  name: "conv" type: "Convolution" bottom: "data" top: "conv"
  convolution_param { num_output: 3 kernel_size: 3 pad: 1 weight_filler: { std: 1e-2f } }
}
layer { name: 'relu' type: "ReLU" bottom: "conv" top: "conv" }
layer {
  name: "pool" type: "Pooling" bottom: "conv" top: "pool"
  pooling_param < pool: AVE, kernel_size: 2; stride: 2 >
}
layer { name: "noise" type: "Dropout" bottom: "pool" top: "pool" include { phase: TRAIN } }
layer { name: "fc" type: "InnerProduct" bottom: "pool" top: "fc" inner_product_param { num_output: 4 } }
layer { name: "score" type: "Accuracy" bottom: "fc" bottom: "label" top: "score" }
layer { name: "prob" type: "Softmax" bottom: "fc" top: "prob" }
]]

describe("loadcaffe", function()
  local folder = scratch.directory()
  local text, binary = folder .. "/net.prototxt", folder .. "/net.caffemodel"
  local function random(...)
    return torch.FloatTensor(...):uniform(-1, 1):double()
  end
  local reference = nn.Sequential()
    :add(nn.SpatialConvolution(2, 3, 3, 3, 1, 1, 1, 1))
    :add(nn.ReLU())
    :add(nn.SpatialAveragePooling(2, 2, 2, 2):ceil())
    :add(nn.View(-1, 27))
    :add(nn.Linear(27, 4))
    :add(nn.SoftMax())
    :float()
    :double()
  local conv, fc, input = reference:get(1), reference:get(5), random(2, 2, 5, 5)
  local WEIGHTS = weights("conv", conv.weight, conv.bias) .. weights("fc", fc.weight, fc.bias)

  local function oldLayer(name, kind, bottom, top, ...)
    return message(2, message(4, name, 5, kind, 2, bottom, 3, top, ...))
  end
  local function oldWeighted(name, kind, bottom, module, ...)
    local weight, bias = caffe.blob(module.weight, true), caffe.blob(module.bias, true)
    return oldLayer(name, kind, bottom, name, 6, weight, 6, bias, ...)
  end
  local OLD = message(1, "tiny")
    .. oldWeighted("conv", 4, "data", conv, 10, message(1, 3, 3, 1, 4, 3))
    .. oldLayer("relu", 18, "conv", "conv", 7, 1.0)
    .. oldLayer("pool", 17, "conv", "pool", 19, message(1, 1, 2, 2, 3, 2))
    .. oldWeighted("fc", 14, "pool", fc, 17, message(1, 4))
    .. message(2, message(4, "fork", 5, 22, 2, "fc", 3, "fc_0", 3, "fc_1"))
    .. oldLayer("score", 1, "fc_0", "score")
    .. oldLayer("prob", 21, "fc_1", "loss")

  local function load(prototxt, caffemodel, backend)
    assert(assert(io.open(text, "wb")):write(prototxt)):close()
    assert(assert(io.open(binary, "wb")):write(caffemodel)):close()
    return loadcaffe.load(text, binary, backend)
  end
  local function names(model)
    return table.concat(
      require("pl.tablex").imap(function(module)
        return module.name
      end, model.modules),
      " "
    )
  end
  local function single(kind, block, ...)
    local prototxt = ('layer { name: "a" type: "%s" %s }'):format(kind, block)
    return load(prototxt, weights("a", ...)):get(1)
  end

  teardown(function()
    assert(paths.rmall(folder, "yes"))
  end)

  it("builds named layers that compute the network", function()
    for _, caffemodel in ipairs({ WEIGHTS, OLD }) do
      local model = load("\239\187\191" .. PROTOTXT:gsub("\n", "\r\n"), caffemodel)
      assert.equal("conv relu pool torch_view fc prob", names(model))
      assert.all_close(reference:forward(input), model:forward(input), 1e-12)
    end
  end)

  it("reads the prototxt of 2014", function()
    local prototxt = PROTOTXT:gsub("layer {", "layers {")
      :gsub('"InnerProduct"', "INNER_PRODUCT")
      :gsub('type: "(%a+)"', function(kind)
        return "type: " .. kind:upper()
      end)
    assert.all_close(reference:forward(input), load(prototxt, OLD):forward(input), 1e-12)
  end)

  it("gives cudnn layers on the GPU", function()
    local model = load(PROTOTXT, WEIGHTS, "cudnn")
    assert.equal("cudnn.SpatialConvolution", torch.type(model:get(1)))
    assert.all_close(reference:forward(input), model:forward(input:cuda()), 1e-5)
  end)

  it("follows a caffemodel that has other layers, and says so", function()
    local model
    local warning = scratch.capture(function()
      model = load(PROTOTXT:gsub('"fc"', '"other"'), OLD)
    end)
    assert.matches("differ over the layer 'fc'", warning)
    assert.all_close(reference:forward(input), model:forward(input), 1e-12)
  end)

  it("rounds pooling down where either spelling says so", function()
    local block = "pooling_param { pool: MAX kernel_size: 3 stride: 2 pad: 1 %s }"
    for setting, side in pairs({ [""] = 5, ["ceil_mode: false"] = 4, ["round_mode: FLOOR"] = 4 }) do
      assert.equal(
        side,
        single("Pooling", block:format(setting)):forward(torch.ones(1, 8, 8)):size(2)
      )
    end
  end)

  it("stops at a setting that it does not know, and names it", function()
    for name, case in pairs({
      relu6 = { "ReLU", "relu_param { relu6: true engine: CAFFE }" },
      bits = { "TanH", "quantization_param { bits: 8 }" },
      ["round_mode NEAREST"] = { "Pooling", "pooling_param { kernel_size: 2 round_mode: NEAREST }" },
      ["several inputs"] = { "ReLU", 'bottom: "x" bottom: "y"' },
    }) do
      local layer
      local warning = scratch.capture(function()
        layer = single(table.unpack(case))
      end)
      assert.matches(name, warning, 1, true)
      refuses(name, layer.forward, layer, input)
    end
  end)

  it("honours stages, unscaled dropout, and softmax at each pixel", function()
    local staged = PROTOTXT:gsub("phase: TRAIN", 'stage: "noisy"')
    assert.not_matches("noise", names(load(staged, WEIGHTS)))
    assert.matches("noise", names(load('state { stage: "noisy" }' .. staged, WEIGHTS)))
    local dropout = single("Dropout", "dropout_param { dropout_ratio: 0.25 scale_train: false }")
    dropout:evaluate()
    assert.all_close(input * 0.75, dropout:forward(input))
    local model = load('layer { name: "a" type: "Softmax" }', weights("a"), "cudnn")
    assert.all_close(nn.SoftMax():forward(input), model:forward(input:cuda()), 1e-6)
  end)

  it("honours groups, uneven windows, dilation and transposed weights", function()
    local kernel, images = random(4, 1, 3, 1), random(1, 2, 6, 6)
    local block = "convolution_param { num_output: 4 group: 2 bias_term: false %s }"
    for _, window in ipairs({
      "kernel_h: 3 kernel_w: 1 pad_h: 1",
      "kernel_size: [3, 1] pad: 1 pad: 0",
    }) do
      local output = single("Convolution", block:format(window), kernel):forward(images)
      local half = nn.SpatialConvolution(1, 2, 1, 3, 1, 1, 0, 1):noBias()
      half.weight:copy(kernel:narrow(1, 3, 2))
      assert.all_close(half:forward(images:narrow(2, 2, 1)), output:narrow(2, 3, 2), 1e-12)
    end
    local dilated = single("Convolution", block:format("kernel_size: [3, 1] dilation: 2"), kernel)
    local expected = images[{ 1, 2, {}, 1 }]:index(1, torch.LongTensor({ 1, 3, 5 })):dot(kernel[4])
    assert.near(expected, dilated:forward(images)[{ 1, 4, 1, 1 }], 1e-12)
    local matrix = random(3, 2)
    local prototxt = [[layer { name: "a" type: "InnerProduct"
      inner_product_param { num_output: 2 transpose: true bias_term: false } }]]
    assert.all_close(matrix:t(), load(prototxt, weights("a", matrix)):get(2).weight)
  end)

  it("passes on the settings of layers without weights", function()
    local x = torch.Tensor({ { { { -2, 1 }, { 3, 0 } } } })
    assert.equal(-1, single("ReLU", "relu_param { negative_slope: 0.5 }"):forward(x:clone()):min())
    assert.equal(3, single("Pooling", "pooling_param { global_pooling: true }"):forward(x):sum())
    assert.equal(0.25, single("Dropout", "dropout_param { dropout_ratio: 0.25 }").p)
    local lrn = single("LRN", "lrn_param { local_size: 1 alpha: 2 beta: 1 }")
    assert.all_close(torch.cdiv(x, torch.pow(x, 2) * 2 + 1), lrn:forward(x), 1e-12)
  end)

  it("ends the model where it cannot go on", function()
    for problem, prototxt in pairs({
      ["the type Crop"] = PROTOTXT:gsub('"Pooling"', '"Crop"'),
      ["the method STOCHASTIC"] = PROTOTXT:gsub("AVE", "STOCHASTIC"),
      ["an input that is not"] = PROTOTXT:gsub('"conv" top: "pool"', '"data" top: "pool"'),
    }) do
      local model
      local warning = scratch.capture(function()
        model = load(prototxt, WEIGHTS)
      end)
      assert.matches("the layer 'pool' of '" .. text .. "' has " .. problem, warning, 1, true)
      assert.equal("conv relu pool", names(model))
      refuses(problem, model.forward, model, input)
    end
  end)

  it("names the file and what is wrong with it", function()
    local function edited(from, to)
      return { PROTOTXT:gsub(from, to), WEIGHTS }
    end
    local short = message(100, message(1, "conv", 7, message(1, 3, 2, 2, 3, 3, 4, 3, 5, "abcd")))
    for problem, files in pairs({
      ["prototxt' has the end of the file in line 3; expected a field's name or '}'"] = {
        PROTOTXT:match("^.-\nlayer {\n"):sub(1, -2),
        WEIGHTS,
      },
      ["in line 7; expected a closing quote"] = edited("'relu'", "'relu"),
      ["in line 5; expected ':' or '{' after pad"] = edited("pad:", "pad"),
      ["prototxt' has in the layer 'conv' one as pad"] = edited("pad: 1", "pad: one"),
      ["prototxt' has in the layer 'pool' a stride of 0x0"] = edited("stride: 2", "stride: 0"),
      ["caffemodel' has in the layer 'conv' weights of the size 3x2x3x3, but"] = edited(
        "t: 3",
        "t: 4"
      ),
      ["caffemodel' has in the layer 'other' no weights"] = edited('"fc"', '"other"'),
      ["prototxt' has no layers"] = { "", WEIGHTS },
      ["prototxt' is not a prototxt"] = { WEIGHTS, PROTOTXT },
      ["caffemodel' is not a caffemodel; it is empty"] = { PROTOTXT, "" },
      ["caffemodel' is not a caffemodel; it looks like a web page"] = { PROTOTXT, "<html>" },
      ["caffemodel' is not a caffemodel; it starts with 'name"] = { PROTOTXT, PROTOTXT },
      ["caffemodel' is cut short: it has 300 bytes"] = { PROTOTXT, WEIGHTS:sub(1, 300) },
      ["caffemodel' is damaged at byte"] = { PROTOTXT, WEIGHTS .. "\0\0" },
      ["weights of the size 3x2x3x3 with 1 values"] = { PROTOTXT, short },
      ["4 biases for 3 outputs"] = { PROTOTXT, weights("conv", conv.weight, fc.bias) },
    }) do
      refuses(problem, load, files[1], files[2])
    end
    refuses("missing.prototxt", loadcaffe.load, folder .. "/missing.prototxt", binary)
  end)

  it("loads or names the file, whichever byte is changed or is the last", function()
    scratch
      .capture(function()
        for at = 1, #OLD, 7 do
          for _, rest in ipairs({ "", "\255" .. OLD:sub(at + 1), "\1" .. OLD:sub(at + 1) }) do
            local ok, problem = pcall(load, PROTOTXT, OLD:sub(1, at - 1) .. rest)
            io.write(
              not ok and not problem:find("net.caffemodel", 1, true) and "unnamed: " .. problem
                or ""
            )
          end
        end
      end)
      :gsub("unnamed: .*", error)
  end)
end)
