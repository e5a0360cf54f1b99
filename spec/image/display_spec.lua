if require("spec.support.lacks")("image") then
  return
end

local display = require("display")
local image = require("image")
local refuses = require("spec.support.refuses")
local support = require("spec.support")

describe("windows", function()
  local folder = os.tmpname()
  local output
  setup(function()
    os.remove(folder)
    local script = [[
      local display, image = require("display"), require("image")
      local window = image.display(torch.eye(2))
      image.display({ image = torch.Tensor({ { 2, 4 } }), zoom = 2, win = window })
      display.image(torch.rand(4, 3, 5, 6), { win = 10 })
      display.plot({ { 100, 1, 2 }, { 150, 0 / 0, 3 }, { 500, 2, 1 } },
        { win = "../loss", labels = { "step", "a<b" }, title = "Loss" })
      display.text("done", { win = display.text("started") })
    ]]
    output = support.gtrun("-e " .. support.quote(script), "GTRUN_DISPLAY=" .. folder)
  end)
  teardown(function()
    paths.rmall(folder, "yes")
  end)

  local function contents(name)
    local file <close> = assert(io.open(folder .. "/" .. name))
    return file:read("a")
  end

  it("are one file each, in a folder that is named once", function()
    local names = {}
    for name in paths.iterfiles(folder) do
      names[#names + 1] = name
    end
    table.sort(names)
    assert.same({ "%2E%2E%2Floss.svg", "10.png", "window1.png", "window2.txt" }, names)
    assert.matches("^[^\n]*windows are written as files in " .. folder .. "\n$", output)
    assert.equal("done\n", contents("window2.txt"))
  end)

  it("hold images, normalised and zoomed or in a grid", function()
    assert.all_close({ { { 0, 0, 1, 1 }, { 0, 0, 1, 1 } } }, image.load(folder .. "/window1.png"))
    assert.all_close({ 3, 14, 16 }, image.getSize(folder .. "/10.png"))
  end)

  it("hold plots against the first column", function()
    local svg = contents("%2E%2E%2Floss.svg")
    for _, part in ipairs({
      ">Loss<",
      ">a&lt;b<",
      ">column 3<",
      ">300<",
      ">step<",
      "M28.0 220.0L103.0 40.0L628.0 400.0",
    }) do
      assert.matches(part, svg, 1, true)
    end
  end)

  it("refuse what cannot be shown", function()
    refuses("row 2 must be a list", display.plot, { { 1, 2 }, 3 })
    refuses("expected an image, a batch or a list", display.image, "a.png")
  end)
end)
