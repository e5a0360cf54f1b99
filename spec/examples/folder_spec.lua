if require("spec.support.lacks")("image") then
  return
end

local image = require("image")
local scratch = require("spec.lua.scratch")
local support = require("spec.support")

describe("examples/folder.lua", function()
  local folder

  -- Noisy images of several sizes, in which the class is the brightest channel.
  before_each(function()
    folder = scratch.directory({ ["red/notes.txt"] = "", ["empty/._hidden.png"] = "" })
    torch.manualSeed(1)
    for channel, class in ipairs({ "red", "green", "blue" }) do
      paths.mkdir(folder .. "/" .. class)
      for i = 1, 14 do
        local pixels = torch.rand(3, 8 + i, 12):mul(0.4)
        pixels[channel]:add(0.5)
        image.save(("%s/%s/%d.%s"):format(folder, class, i, i % 2 == 0 and "png" or "jpg"), pixels)
      end
    end
  end)

  after_each(function()
    assert(paths.rmall(folder, "yes"))
  end)

  local function run(options)
    local command = "--seed 1 --device %s examples/folder.lua %s --side 8 --threads 2 %s"
    return support.gtrun(command:format(support.onGpu and "gpu" or "host", folder, options))
  end

  it("learns the classes", function()
    local output, status = run("--epochs 12")
    assert.matches("^36 training and 6 test images of: blue, green, red\n", output)
    assert.matches("epoch 12: loss 0%.%d+, test accuracy 100.00%%\n$", output)
    assert.equal(0, status)
  end)

  it("resumes where it stopped", function()
    local saving = " --cpu --checkpoint " .. folder .. "/run.t7"
    local last = run("--cpu --epochs 2"):match("epoch 2.*")
    run("--epochs 1" .. saving)
    assert.equal(last, run("--epochs 2" .. saving):match("Resuming from [^\n]*\n(.*)"))
  end)

  it("names an image that is damaged", function()
    assert(io.open(folder .. "/red/1.jpg", "w")):write("not an image"):close()
    local output, status = run("--cpu")
    assert.matches("^[^\n]*\ngtrun: [^\n]*red/1%.jpg", output)
    assert.equal(1, status)
  end)
end)
