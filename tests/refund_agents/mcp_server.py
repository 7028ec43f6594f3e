import shop
from mcp.server.mcpserver import MCPServer

server = MCPServer("shop")
server.tool()(shop.lookup_order)
server.tool()(shop.issue_refund)

if __name__ == "__main__":
    server.run()
