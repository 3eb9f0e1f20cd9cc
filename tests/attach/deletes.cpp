// Destroys 10 lists of 3 nodes with `delete`, and after each a node on the stack.
static volatile int sink;

struct Node {
    explicit Node(Node *rest) : next(rest)
    {
    }
    virtual ~Node();
    Node *volatile next;
};

Node::~Node()
{
    delete next;
    sink = sink + 1;
}

int main()
{
    for (int i = 0; i < 10; i++) {
        Node *volatile list = new Node(new Node(new Node(nullptr)));
        delete list;
        Node last(nullptr);
    }
    return sink == 40 ? 0 : 1;
}
