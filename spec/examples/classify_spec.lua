if require("spec.support.lacks")("image") then
  return
end

local support = require("spec.support")
local tiny = require("spec.pretrained.tiny")

local EXAMPLE = paths.concat(paths.dirname(paths.thisfile()), "../../examples/classify.lua")

describe("examples/classify.lua", function()
  local function run(options, change)
    local files = tiny.resnet("resnet18")
    files["names.txt"], files["short.txt"] = "\u{feff}ant\r\nbee\r\ncat\r\n\r\n", "ant\n"
    if change then
      change(files["config.json"], files["model.safetensors"])
    end
    local folder <close> = tiny.folder(files)
    require("image").save(folder.name .. "/picture.ppm", tiny.picture(70, 50))
    local device = support.onGpu and "gpu" or "host"
    local command = ("--device %s %s --model @ @/picture.ppm "):format(
      device,
      support.quote(EXAMPLE)
    )
    return support.gtrun(
      (command .. options):gsub(" @", " " .. folder.name),
      "HF_HUB_OFFLINE=1 HF_HOME=/none"
    )
  end

  -- timm gives this picture 53.0% and 38.5%, after rounding the scaled picture to bytes.
  for _, options in ipairs({ "", "--cpu" }) do
    it("ranks the classes as timm does " .. options, function()
      local output, status = run(options .. " --labels @/names.txt --top 2")
      assert.matches("^ 5[23]%.%d%%  bee\n 38%.%d%%  cat\n$", output)
      assert.equal(0, status)
    end)
  end

  it("takes names from config.json", function()
    local output = run("--cpu", function(config)
      config.label_names = { "one", "two", "three" }
    end)
    assert.matches("two\n.*three\n.*one\n$", output)
  end)

  it("gives numbers when ImageNet's names are out of reach", function()
    local output, status = run("--cpu --top 1", function(config, weights)
      config.num_classes = 1000
      weights["fc.weight"], weights["fc.bias"] = torch.zeros(1000, 8), torch.zeros(1000)
      weights["fc.bias"][7] = 100
    end)
    assert.matches("give %-%-labels FILE.*\n100.0%%  class 7\n$", output)
    assert.equal(0, status)
  end)

  it("refuses labels of another model", function()
    local output, status = run("--cpu --labels @/short.txt")
    assert.matches("short.txt has 1 lines, and the model 3 classes", output)
    assert.equal(1, status)
  end)
end)
