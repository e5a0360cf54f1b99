local support = require("spec.support")
local idx = require("spec.support.idx")
local mpirun = require("spec.support.mpirun")
local scratch = require("spec.lua.scratch")

local EXAMPLE = paths.concat(paths.dirname(paths.thisfile()), "../../examples/mnist.lua")
local SIDE = 8

-- Noisy images in which the class is the quarter that is bright.
local function generate(files, prefix, count)
  local images, labels = torch.ByteTensor(count, SIDE, SIDE):random(0, 100), {}
  for i = 1, count do
    labels[i] = i % 4
    images[i]:narrow(1, labels[i] // 2 * 4 + 1, 4):narrow(2, labels[i] % 2 * 4 + 1, 4):add(100)
  end
  local encoded = idx.encode("Byte", { count, SIDE, SIDE }, images:view(-1):totable())
  files[prefix .. "-images-idx3-ubyte.gz"] = idx.gzip(encoded)
  files[prefix .. "-labels-idx1-ubyte"] = idx.encode("Byte", { count }, labels)
end

describe("examples/mnist.lua", function()
  local files = {}
  torch.manualSeed(1)
  generate(files, "train", 384) -- whole batches, so that a GPU plans each convolution once
  generate(files, "t10k", 128)

  local function run(options, changes, environment)
    local present = require("pl.tablex").merge(files, changes or {}, true)
    for name, bytes in pairs(present) do
      present[name] = bytes or nil
    end
    local folder = scratch.directory(present)
    local device = (support.onGpu or environment) and "gpu" or "host"
    local command = "--seed 1 --device %s %s --data %s %s"
    local output, status =
      support.gtrun(command:format(device, support.quote(EXAMPLE), folder, options), environment)
    assert(paths.rmall(folder, "yes"))
    return output, status
  end

  for options, class in pairs({
    ["--cpu"] = "FloatTensor",
    ["--cpu --precision bfloat16"] = "BFloat16Tensor",
    [""] = "CudaTensor",
    ["--precision half"] = "CudaHalfTensor",
    ["--precision bfloat16"] = "CudaBFloat16Tensor",
  }) do
    it("learns in a " .. class, function()
      local output, status = run(options .. " --epochs 3")
      assert.matches(class:find("Cuda") and "^Using device 1, " or "^Using the CPU", output)
      assert.matches(
        "384 training and 128 test images of 8x8 in 4 classes.* torch%." .. class,
        output
      )
      assert.matches("epoch 3: loss 0%.%d+, test accuracy 100.00%%[^\n]*\n$", output)
      assert.equal(0, status)
    end)
  end

  local withMpi = mpirun and it or pending
  withMpi("learns on three ranks, with a last batch of two images", function()
    local folder = scratch.directory(files)
    local command = "--seed 1 --device host %s --data %s --epochs 4 --limit 258"
    local output, status = mpirun(3, command:format(support.quote(EXAMPLE), folder))
    assert(paths.rmall(folder, "yes"))
    assert.matches("258 training and 128 test images.* on each of 3 ranks", output)
    assert.matches("epoch 4: loss 0%.%d+, test accuracy 100.00%%[^\n]*\n$", output)
    assert.same({ 1, 0 }, { select(2, output:gsub("epoch 4", "")), status })
  end)

  it("says why it stays on the CPU, and keeps to --limit", function()
    local output, status = run("--epochs 1 --limit 10", nil, "CUDA_VISIBLE_DEVICES=")
    assert.matches("^Using the CPU.*%-%-device host.*10 training and 10 test images", output)
    assert.equal(0, status)
  end)

  it("names a data file that is missing, cut short or of another set", function()
    local labels, images = "train-labels-idx1-ubyte", "t10k-images-idx3-ubyte.gz"
    for message, changes in pairs({
      ["expected " .. labels .. " or "] = { [labels] = false },
      [labels .. ": expected the size 384, got 128"] = {
        [labels] = files["t10k-labels-idx1-ubyte"],
      },
      [images .. ": expected 8192 bytes"] = { [images] = files[images]:sub(1, 900) },
      [images .. ": expected the size Nx8x8, got 1x1x1"] = {
        [images] = idx.encode("Byte", { 1, 1, 1 }, { 0 }),
      },
    }) do
      local output, status = run("--cpu", changes)
      assert.matches(message, output, 1, true)
      assert.equal(1, status)
    end
  end)

  it("refuses wrong options", function()
    for _, options in ipairs({ "--precision double", "--epochs 0", "--limit 0.5" }) do
      local output, status = run(options)
      assert.matches("^mnist: %-%-" .. options:match("%a+") .. " takes ", output)
      assert.not_equal(0, status)
    end
  end)
end)
