local idx = require("spec.support.idx")
local scratch = require("spec.lua.scratch")
local support = require("spec.support")

describe("examples/diffusion.lua", function()
  it("trains, and writes a sheet of samples", function()
    local pixels = {}
    for i = 1, 2 * 28 * 28 do
      pixels[i] = 255
    end
    local folder = scratch.directory({
      ["train-images-idx3-ubyte.gz"] = idx.gzip(idx.encode("Byte", { 2, 28, 28 }, pixels)),
      ["train-labels-idx1-ubyte.gz"] = idx.gzip(idx.encode("Byte", { 2 }, { 0, 9 })),
    })
    local options = "--steps 12 --batch 2 --width 8 --rows 1 --output " .. folder .. "/sheet.pgm"
    local output, status =
      support.gtrun("--seed 1 examples/diffusion.lua --data " .. folder .. " " .. options)
    assert.equal(0, status, output)
    assert.is_true(tonumber(output:match("12/12 .* loss (%S+)")) < 1.5)
    assert.same({ 1, 30, 300 }, require("image").load(folder .. "/sheet.pgm"):size():totable())
    assert(paths.rmall(folder, "yes"))
  end)
end)

describe("docs/autograd.md", function()
  it("prints what it says", function()
    local page <close> = assert(io.open("docs/autograd.md"))
    local script, promised = "", ""
    for snippet in page:read("a"):gmatch("```lua\n(.-)```") do
      script, promised = script .. snippet, promised .. snippet:match("%-%-> (.-\n)")
    end
    local output = support.gtrun("--seed 1 -e " .. support.quote(script))
    assert.equal(promised, (output:gsub("\t", " ")))
  end)
end)
